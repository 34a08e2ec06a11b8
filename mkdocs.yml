site_name: gym-walls
site_description: A policy-evaluation benchmark in which the true value of every state is known
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]
watch: [gym_walls, baselines]
extra_css: [style.css]

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.footer, content.code.copy]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_labels: false
            separate_signature: true
            line_length: 88
            members_order: source
            group_by_category: false
            filters: ["!^_"]
            merge_init_into_class: true
            show_overloads: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false

nav:
  - index.md
  - Guide:
      - guide/tutorial.md
      - guide/environments.md
      - guide/layouts.md
      - guide/oracle.md
      - guide/optimal.md
      - guide/data.md
      - guide/benchmarking.md
      - guide/off-policy.md
      - guide/trainer.md
      - guide/sb3.md
      - guide/online.md
  - Reference:
      - reference/tracks.md
      - reference/baselines.md
      - reference/scores.md
      - reference/report.md
      - reference/cli.md
      - reference/formats.md
      - reference/limits.md
      - API:
          - reference/api/worlds.md
          - reference/api/tasks.md
          - reference/api/studies.md
          - reference/api/adapters.md
          - reference/api/evaluators.md
          - reference/api/embeddings.md
          - reference/api/trainer.md
          - reference/api/online.md
          - reference/api/theory.md
  - Results:
      - results/leaderboard.md
      - results/paper.md
      - results/observations.md
      - results/off-policy.md
      - results/critics.md
      - results/tracking.md
      - results/choices.md
      - results/coverage.md
      - results/performance.md
