# A test of `auto` on text, which took no part in its development. Class frequencies differ much between languages.
#   python development/held_out.py languages TREEBANKS data/languages
#   shiftcal run config/studies/held-out-languages.yaml
notes: >-
  Twelve parts of speech, learned in German by a linear layer on a frozen multilingual MiniLM, and tested in six other
  languages of the Universal Dependency Treebanks 2.0 (McDonald et al. 2013), on about 4,500 words each. CaliGen has
  ρ = 0.2 and at most 200 epochs. ECL learns from the held-out source alone, for 30 epochs. PseudoCal needs images.

data: {features: data/languages, trained_on: de}

protocol:
  - name: generalization
    combinations:
      - {source: de, calibration: [sv, fr, ja], target: [es, id, ko]}
      - {source: de, calibration: [es, id, ko], target: [sv, fr, ja]}
  - {name: adaptation, combinations: [{source: de, target: [sv, fr, es, id, ja, ko]}]}

methods:
  - uncalibrated
  - ts_source
  - {method: ts, protocol: generalization}
  - {method: isotonic, protocol: generalization}
  - {method: md_ts, protocol: generalization}
  - {method: cluster_nn, protocol: generalization}
  - {method: cluster_ensemble, protocol: generalization}
  - {method: caligen, settings: &caligen {rho: 0.2, max_epochs: 200}}
  - {method: caligen_ensemble, settings: *caligen}
  - utdc
  - cot
  - {method: ecl_post_hoc, roles: {train: null}}
  - {method: ecl_top_label, roles: {train: null}, settings: {epochs: 30}}
  - {method: ecl_top_label, label: top-label ECL on the discriminant, roles: {train: null},
     settings: {posterior: discriminant, epochs: 30}}
  - auto
  - ts_oracle

evaluation:
  metrics: [ece, brier, error]

tables:
  - {name: ece, metric: ece, over: full}
  - {name: brier, metric: brier, over: full}
  - {name: error, metric: error, over: full}
