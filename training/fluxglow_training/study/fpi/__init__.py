"""The experiments of Shipway and others on reduced, weighted and retrained random forests.

Where the paper errs or is silent:

- Its third rotation tests on group D, which it also trains on. Ours tests on B.
- It prints F2 as 5PR / (5P + R). We use 5PR / (4P + R).
- Its retraining may never end. We stop at 400 attempts, and give open places to the best rejected trees.
- It does not say how split learners are drawn. A forest gets 21 random ones of each kind, on pairs of
  features scaled into (-1, 1). A node tries 9 of those 84 columns, where a plain one tries 4 of 21.
"""
