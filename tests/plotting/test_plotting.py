import io
import subprocess
import sys

import numpy as np
import pytest
import shapely
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from gym_walls.evaluation.task import Task
from gym_walls.plotting.curves import Curve, curves_figure
from gym_walls.plotting.maps import comparison_figure, draw_layout, draw_trajectories
from gym_walls.plotting.raster import Raster
from gym_walls.plotting.style import looks_for, new_figure
from gym_walls.world.layouts.layout import Layout, Zone

ARENA = shapely.box(0, 0, 400, 300)
SLANTED = Layout(ARENA, [shapely.LineString([(0, 71), (400, 244)])])
STATES = qmc.Halton(2, rng=0).random(2000) * [400, 300]


def above_wall(x, y):
    return y > 71 + x * 173 / 400


def pixel_centres(raster):
    rows, columns = raster.shape
    return np.meshgrid(
        (np.arange(columns) + 0.5) * 400 / columns, (np.arange(rows) + 0.5) * 300 / rows
    )


def test_colour_does_not_cross_a_thin_slanted_wall():
    raster = Raster(SLANTED, STATES, pixels=160)
    image, expected = raster.image(above_wall(*STATES.T)), above_wall(*pixel_centres(raster))
    drawn = np.isfinite(image)
    assert drawn.mean() > 0.999
    np.testing.assert_allclose(image[drawn], expected[drawn], atol=1e-12)


def test_unvisited_space_is_blank_and_the_rest_is_in_place():
    states = STATES[~above_wall(*STATES.T) & (STATES[:, 0] < 200)]
    raster = Raster(SLANTED, states, pixels=160)
    image, (x, y) = raster.image(states @ (1, 2)), pixel_centres(raster)
    assert np.isnan(image[above_wall(x, y) | (x > 230)]).all()
    assert np.abs(image - x - 2 * y)[~above_wall(x, y + 5) & (x < 195)].mean() < 4


def test_a_crowded_room_does_not_blank_the_sparse_one_beside_it():
    crowd = qmc.Halton(2, rng=1).random(20_000) * [400, 300]
    states = np.vstack([crowd[~above_wall(*crowd.T)], STATES[above_wall(*STATES.T)]])
    assert np.isfinite(Raster(SLANTED, states, pixels=160).image(states[:, 0])).mean() > 0.999


def test_estimates_share_colour_scales_that_a_wild_one_cannot_stretch():
    truth = STATES[:, 0] / 40
    estimates = {"good": truth[:, None] + 1, "_wild $x^$": truth * 1e9}
    figure = comparison_figure(SLANTED, STATES, truth, estimates)
    images = [image for ax in figure.axes for image in ax.images]
    span = np.ptp(truth)
    assert [image.get_clim() for image in images if image.cmap.name == "viridis"] == [
        pytest.approx((truth.min(), truth.max()))
    ] * 3
    errors = [image for image in images if image.cmap.name != "viridis"]
    assert [image.get_clim() for image in errors] == [(-span, span)] * 2
    assert errors[0].get_array().mean() == pytest.approx(1)
    figure.savefig(io.BytesIO(), dpi=30)  # raises if the label is read as mathtext


def test_values_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="each of 2000 states"):
        comparison_figure(SLANTED, STATES, STATES[:, 0], {"short": [1.0]})


def test_every_kind_of_wall_is_drawn_where_it_is():
    walls = [
        shapely.MultiLineString([[(50, 0), (50, 300)]]),
        shapely.GeometryCollection([shapely.Point(100, 250), shapely.box(150, 200, 250, 400)]),
    ]
    arena = ARENA.difference(shapely.box(300, 50, 350, 100))
    figure = new_figure(4, 3)
    ax = figure.add_subplot()
    draw_layout(ax, Layout(arena, walls, [Zone((200, 80), 30, 1, terminal=True)]))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]

    def is_dark(point):
        column, row = ax.transData.transform(point).astype(int)
        return pixels[row, column].max() < 100

    assert all(map(is_dark, [(50, 150), (100, 250), (200, 250), (325, 75), (200, 80)]))
    assert not any(map(is_dark, [(100, 100), (200, 100), (375, 75)]))


def test_trajectories_are_not_joined_across_episodes():
    data = Task("two-room").collect(episodes=3, episode_length=4)
    ax = new_figure(4, 3).add_subplot()
    draw_trajectories(ax, data)
    paths = [line.get_xydata() for line in ax.lines if len(line.get_xdata()) > 1]
    np.testing.assert_array_equal(np.array(paths)[:, :-1], data.states.reshape(3, 4, 2))


def test_legends_show_labels_as_typed():
    labels = ["_hidden", r"$\frac$", "a & b"]
    curves = {label: Curve([1, 2], [1, 2], [0.5, 1], [2, 3]) for label in labels}
    figure = curves_figure({r"$\title$": curves}, xlabel="x", ylabel="y", log_y=True)
    figure.savefig(io.BytesIO(), dpi=30)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == labels
    assert figure.axes[0].get_yscale() == "log"


def test_a_log_axis_never_hides_a_zero():
    figure = curves_figure({"": {"exact": Curve([1, 2], [1, 0])}}, xlabel="", ylabel="", log_y=True)
    assert figure.axes[0].get_ylim()[0] <= 0


def test_pyplot_is_never_loaded():
    code = "import sys, gym_walls.study.report; sys.exit('matplotlib.pyplot' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("count", "least_gap"), [(16, 0.2), (3000, 0)])
def test_no_two_methods_share_a_colour(count, least_gap):
    looks = looks_for(map(str, range(count)))
    assert len(looks) == count
    assert pdist([to_rgb(look.color) for look in looks.values()]).min() > least_gap
