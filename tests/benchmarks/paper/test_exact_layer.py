import numpy as np

from benchmarks.paper.exact_layer import ExactLastLayer
from gym_walls.evaluation.task import Task
from gym_walls_baselines.neural.td import TD


def test_td_has_nothing_left_to_learn_in_the_last_layer():
    data = Task("two-room", gamma=0.9).collect(20, 500, seed=1000)
    td = TD(updates=200)
    trained, solved = td(data, 0), ExactLastLayer(td=td)(data, 0)

    def expected_update(predict):
        """Along the constant and along the network's output, both of which the layer spans."""
        errors = data.rewards + data.gamma * predict(data.next_states) - predict(data.states)
        output = trained(data.states)
        return np.abs([errors.mean(), errors @ (output - output.mean()) / output.std() / len(data)])

    assert expected_update(solved).max() < 0.01 * expected_update(trained).max()
