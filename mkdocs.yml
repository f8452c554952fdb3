site_name: napari-pupil
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
nav:
  - Installing and starting: index.md
  - Tutorial: tutorial.md
  - Guides:
      - analysing.md
      - correcting.md
      - annotating.md
      - scoring.md
      - infrared.md
      - traces.md
      - studies.md
      - results.md
      - sharing.md
      - validating.md
      - training.md
  - Reference:
      - glossary.md
      - keys.md
      - methods.md
      - models.md
      - benchmarks.md
      - files.md
      - video.md
      - importing.md
      - commands.md
      - train-command.md
      - cluster.md
      - python.md
      - reference.md
  - The code:
      - architecture.md
      - extending.md
      - contributing.md
