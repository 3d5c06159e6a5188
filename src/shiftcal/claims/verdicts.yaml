# The papers' claims, in our words. `better` and `worse` each pick the study's first entry that fits:
# its method, with the settings that it `has`, and none that it `lacks`.
- &caligen
  paper: CaliGen
  protocol: generalization
  claim: CaliGen has lower ECE than the cluster ensemble
  better: {method: caligen, lacks: {rho: 0, hidden: []}}
  worse: {method: cluster_ensemble}
- {<<: *caligen, claim: CaliGen has lower ECE than pooled temperature scaling, worse: {method: ts}}
- {<<: *caligen, claim: CaliGen has lower ECE than top-label histogram binning, worse: {method: top_label_histogram}}
- {<<: *caligen, claim: CaliGen has lower ECE than CPCS, worse: {method: cpcs}}
- {<<: *caligen, claim: CaliGen has lower ECE than TransCal, worse: {method: transcal}}
- {<<: *caligen, claim: CaliGen lowers the error, metric: error, worse: {method: uncalibrated}}
- {<<: *caligen, claim: ρ = 0 is worse, worse: {method: caligen, has: {rho: 0}}}
- {<<: *caligen, claim: An unmodified head is worse, worse: {method: caligen, has: {hidden: []}}}

- &ecl
  paper: ECL
  protocol: adaptation
  claim: ECL lowers ECE
  better: {method: ecl_end_to_end, has: {paradigm: top_label, form: mini_batch, auxiliary_head: true}}
  worse: {method: uncalibrated}
- {<<: *ecl, claim: ECL beats PseudoCal, worse: {method: pseudocal}}
- {<<: *ecl, claim: ECL beats temperature scaling, worse: {method: ts_source}}
- {<<: *ecl, claim: ECL beats TransCal, worse: {method: transcal}}
- {<<: *ecl, claim: ECL beats DRL, worse: {method: drl}}
- {<<: *ecl, claim: ECL beats Soft-ECE training, worse: {method: soft_ece}}
- <<: *ecl
  claim: The mini-batch form beats the direct one
  worse: {method: ecl_end_to_end, has: {paradigm: top_label, form: direct}}
- {<<: *ecl, claim: ECL's gain grows with the shift, test: trend}

# The authors' notebook retrains the last layer alone.
- &last
  <<: *ecl
  claim: ECL on the last layer lowers ECE
  better: {method: ecl_top_label, has: {form: mini_batch, auxiliary_head: true}}
- {<<: *last, claim: ECL on the last layer beats PseudoCal, worse: {method: pseudocal}}
- <<: *last
  claim: On the last layer, the mini-batch form beats the direct one
  worse: {method: ecl_top_label, has: {form: direct}}
- {<<: *last, claim: "On the last layer, ECL's gain grows with the shift", test: trend}

- {paper: ECL, protocol: adaptation, claim: The mini-batch gradient is unbiased for the direct form, test: gradient}
- {paper: ECL, protocol: adaptation, claim: The direct estimate converges as 1/√n, test: convergence}
