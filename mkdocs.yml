# The manual. `make docs` builds it into build/manual, and any warning fails the build.
site_name: solitaire-env
site_description: Gymnasium environments, agents and analysis for two-pack solitaire
site_dir: build/manual
strict: true
exclude_docs: hooks/
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, agents, configs, notebooks, solitaire_env]

# A path that starts with ../ is a file outside docs/, which hooks/repository_files.py turns into a page.
nav:
  - Home: ../README.md
  - The games: games.md
  - Environments: environment.md
  - Train:
      - The built-in trainer: training.md
      - Your own network: own-network.md
      - From the cards: cards.md
      - The menu: menu.md
      - Features for your network: features.md
      - Tensors and GPUs: gpu.md
      - RL libraries: libraries.md
      - Language models: language-models.md
  - Evaluate:
      - Evaluation and comparison: evaluation.md
      - Puzzles: puzzles.md
      - Luck, mistakes and reviews: analysis.md
      - Results: results.md
  - Plan:
      - Built-in players: players.md
      - Search and simulation: planning.md
  - Look up:
      - Command line: command-line.md
      - "API: solitaire_env": api/solitaire_env.md
      - "API: solitaire_agents": api/solitaire_agents.md
      - "API: solitaire_agents.networks": api/networks.md
      - "API: solitaire_agents.sb3": api/sb3.md
      - File formats: formats.md
      - Glossary: glossary.md
  - Notebooks:
      - A tour: ../notebooks/1-tour.ipynb
      - Training: ../notebooks/2-train.ipynb
      - Your own agent: ../notebooks/3-your-own-agent.ipynb
      - A network in SB3: ../notebooks/4-your-own-network.ipynb
  - Examples:
      - Stable-Baselines3: ../agents/examples/stock_sb3.py
      - PPO in plain torch: ../agents/examples/plain_ppo.py
      - Attention over the moves: ../agents/examples/move_attention.py
      - A transformer over the cards: ../agents/examples/card_transformer.py
      - An afterstate value: ../agents/examples/afterstate_td.py
      - Beam search: ../agents/examples/beam_search.py
      - A language model: ../agents/examples/language_model.py
      - GRPO on puzzles: ../agents/examples/grpo.py
      - Distillation: ../agents/examples/distillation.py
  - Project:
      - Changelog: ../CHANGELOG.md
      - Contributing: ../CONTRIBUTING.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Web fonts would come from another host.
  icon:
    logo: material/cards-playing-outline
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      toggle: { icon: material/weather-sunny, name: Switch to light mode }
extra_css: [stylesheets/manual.css]
extra_javascript: [javascripts/search_query.js]

extra:
  generator: false
  # hooks/api_reference.py requires an entry and a docstring for each name in the `__all__` of these modules.
  public_modules: [solitaire_env, solitaire_agents, solitaire_agents.networks, solitaire_agents.sb3]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 4  # The methods in the API reference are at this depth.

hooks:
  - docs/hooks/api_reference.py
  - docs/hooks/offline_search.py
  - docs/hooks/other_hosts.py
  - docs/hooks/repository_files.py
  - docs/hooks/search_terms.py

plugins:
  - search:
      # A dot separates words, except after a class's name as in `Simulator.step`, and before a file's extension.
      separator: '[\s\-,:;=()\[\]"/]+|(?<![A-Z]\w*)\.(?!(?:gz|jsonl?|py|toml|zip)\b)'
  - offline  # The pages open from the file system, without a server.
  - mkdocstrings:
      handlers:
        python:
          paths: [build/manual-sources]  # hooks/api_reference.py copies the packages here.
          options:
            allow_inspection: false  # Read the source, and never import it.
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              returns_multiple_items: false
              returns_named_value: false
            extensions: [docs/hooks/signatures.py]
            filters: ["!^_", "^__(len|getitem|setitem)__$"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            preload_modules: [solitaire_env]
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true
