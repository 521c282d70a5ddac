site_name: condist
site_description: The whole distribution of Y given X, from one fit
theme: readthedocs

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: google
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]

validation:
  omitted_files: warn
  anchors: warn

nav:
  - index.md
  - Getting started:
      - install.md
      - tutorial.md
      - migrating.md
  - Guides:
      - guides/forecasting.md
      - guides/growth.md
      - guides/insurance.md
      - guides/wind.md
      - guides/synthetic.md
      - trust.md
      - production.md
      - dask.md
  - Reference:
      - input.md
      - method.md
      - functions.md
      - api.md
      - cpp.md
      - architecture.md
  - Measurements:
      - accuracy.md
      - performance.md
      - rates.md
