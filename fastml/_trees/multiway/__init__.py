"""Trees with a branch for each category, down all of which a missing value goes, and their rules.

After Quinlan: "Induction of decision trees" (1986), "C4.5: Programs for Machine Learning" (1993)
and "Improved use of continuous attributes in C4.5" (1996).
"""
