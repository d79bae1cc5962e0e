"""The experiments of William and others on feature selection for crack sizing.

Where the paper errs or is silent:

- It uses logistic regression as a regressor. Ours picks among about 8 classes of size, and is never deployed.
- Linear models, gblinear included, get standardised features.
- Trees in tuning have a depth of 3 and 32 bins. The L16 uses each library's defaults.
- The model inside the search is the best tuned one. Trees give way to the fewest of 10, 20, 40 or 80 rounds
  at rate 0.3 whose RMSE is within 5%, or else to the best of those.
- It gives MFO three times the wolves' evaluations. Here all get 1000, from one first population of 20.
- Inner RMSE leads the pack. A wolf's life is uniform over the iterations left, and a random one replaces it.
- From age 3, the three fittest each breed with probability 0.45, by uniform crossover with a leader and one
  mutation.
- Disease, as printed, kills 95%. Here each wolf dies with probability 0.05 while there are over 25.
- The Pareto objectives are the training and the inner RMSE, of which its two R² are functions.
- IGD and Schott's spacing are measured against the front of all runs, with objectives scaled to those fronts.
- Friedman's test compares the optimisers, and then Wilcoxon's with Bonferroni's correction.
"""
