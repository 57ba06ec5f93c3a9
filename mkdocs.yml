site_name: jaxops
use_directory_urls: false  # so that the site opens from a folder, with no server
strict: true
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
hooks: [tools/site.py]

theme:
  name: readthedocs
  navigation_depth: 2
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:  # the page gives each entry its heading and its signature
            members: false
            show_bases: false
            show_root_toc_entry: false
            show_source: false
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false

nav:
  - index.md
  - Guides:
      - accelerate.md
      - using-ops.md
      - layers.md
      - indexing.md
      - fine-tuning.md
      - graphs.md
      - writing-an-op.md
      - numerics.md
      - devices.md
  - Reference:
      - reference/README.md
      - reference/transforms.md
      - reference/shape.md
      - reference/indexing.md
      - reference/create.md
      - reference/math.md
      - reference/reduce.md
      - reference/nn.md
      - reference/loss.md
      - reference/linalg.md
      - reference/image.md
      - reference/random.md
      - reference/models.md
      - reference/defining.md
      - implementations.md
  - Other libraries:
      - names.md
      - nd4j.md
      - departures.md
  - Evidence:
      - benchmarks.md
      - benchmarks/jax-0.12.2.md
      - benchmarks/jax-0.10.2.md
      - benchmarks/h100.md
      - evidence.md
  - changelog.md
  - Contributing:
      - contributing.md
      - architecture.md
      - xla-on-a-cpu.md
