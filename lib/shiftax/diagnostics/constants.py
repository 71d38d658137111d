"""The tuned constants of `auto` and of the estimates, each with where its value came from.

*Tables* means chosen on the suites of real tables, with their target labels, and
*images* the same on frozen DINOv2-small and ResNet-50 features of PACS and of solar cells.
*Fitted* values are printed by experiments/estimate_study.py. experiments/ablation_study.py measures
what each part gains. Limits on time and memory stand beside the code that they bound.
"""

# The members.
# From this many columns a table gets JDA. Tables: from 40 to 60 makes no difference.
COLUMNS_FOR_JDA = 50
# Under this many rows, boosting is not worth its time on a wide table, or its own folds. Tables.
ROWS_FOR_BOOSTING = 5000

# The members' weights under a drift.
# A weight falls by a factor of e for this much less accuracy on the source. Tables.
TEMPERATURE = 0.025
# The factor for a member that assumes no drift, and the drift at which it falls by e. Tables.
UNALIGNED_FACTOR, DRIFT_SCALE = 2.0, 1.0
# The same for one that assumes the source's class shares, and for their mean change. Tables.
FIXED_PRIOR_FACTOR, SHARE_SCALE = 2.0, 0.08
# One that learns a map is divided by this power of the margins' ratio, down to a floor. Images.
MARGIN_POWER, LEAST_MARGIN_RATIO = 3, 0.25
# The power is less if the others disagree on under this share of the rows. Images and signals.
DISAGREEMENT = 0.1
# The baseline has collapsed if one class gains the first share and then holds the second, while
# the aligned members are within the third of the source's shares. Tables.
COLLAPSE_GAIN, COLLAPSE_SHARE, RESTORED_SHARES = 0.3, 0.85, 0.08
# A view's weight falls by e for this much less information. Signals: from 0.025 to 0.1 will do.
INFORMATION_SCALE = 0.05

# The correction of the prior.
# A drift of one deviation moves the mean probabilities as much as a sample of 100 does. Tables.
VARIANCE_FROM_DRIFT = 0.01
# Under a drift the confusion matrix is only roughly right, so it is followed this far. Tables.
STEP_UNDER_DRIFT = 0.5

# Target labels. All from tables.
# The scale of the features, relative to the outputs, when rows are clustered for labelling.
FEATURE_SPREAD = 0.3
# The Gaussian process: the fields of its `Kernel`, and the noise. In regression the noise is a
# multiple of the source's error.
CLASS_KERNEL, CLASS_NOISE = (0.0, 0.12, 0.4, 0.2, 0.0, 0.0), 0.15
REGRESSION_KERNEL, REGRESSION_NOISE = (1.0, 0.1, 2.0, 0.0, 0.1, 0.5), 2.0
# A member's log-weight is halved, and rises by this for each label that it gets right.
LOG_WEIGHT_PER_HIT = 0.5
# The label-free ensemble keeps at most this part of a probability, and less past so many labels.
MOST_LABEL_FREE, FEW_LABELS = 0.6, 20

# The estimate of the accuracy. Widths are on the scale arcsin √p.
# Of the logistic regression of the accuracy on its `signs`. Fitted.
COEFFICIENTS = (0.45, 0.19, 0.35, 0.45, -0.41)
# Half the interval under a drift. A class share's is the second times √(1 − accuracy). Fitted.
HALF_WIDTH, SHARE_WIDTH = 0.24, 0.63
# With no drift only the labels' meaning can have changed. An allowance, and not measured.
UNSHIFTED_HALF_WIDTH = 0.04
# k labels raise the log-odds of the accuracy by this × log(1 + k). Tables.
GAIN_FROM_LABELS = 0.15
# Chosen rows are no random sample, so k of them are worth k to this power. Beside the label-free
# estimate, whose errors are partly theirs, that counts by the second factor. Tables.
LABEL_POWER, SAMPLE_EFFICIENCY = 0.8, 0.85
# Adapting "probably helped" if it gives its own labels this much more probability. Tables.
CLEAR_GAIN = 0.12
# Class shares this far from the source's make label shift ambiguous. Tables.
FAR_SHARES = 0.25

# The estimate of the RMSE. All from tables.
# The prior of the errors' scale, as a typical value and the number of labels that it is worth.
ERROR_PRIOR, UNSHIFTED_ERROR_PRIOR = (1.5, 5.0), (1.0, 100.0)
# This part of the members' disagreement on a row adds to its variance.
DISAGREEMENT_FACTOR = 0.3
# Errors have heavy tails, so it takes this many labels for one degree of freedom.
LABELS_FOR_A_DEGREE = 2.5
# This part of the variance is the same at all levels of the prediction: without a drift, and with.
EVEN_PARTS = (0.02, 0.25)

# For new rows, what a weighted drift of 1 or more adds to half the interval: among classes, and on
# the log scale of the RMSE. Allowances, which experiments/drift_study.py checks.
WIDTH_FROM_DRIFT, LOG_WIDTH_FROM_DRIFT = 0.3, 0.5

# New classes. All from Office-31. A score is smoothed over a row's neighbours, to this degree.
NEIGHBOURS, SMOOTHING, SMOOTHING_STEPS = 10, 0.8, 20
# Unknown rows score under the first part of the others, and under that quantile of the source. They
# are also more than the third share of the target, which can fall so low by chance.
LOWER_PART, SOURCE_QUANTILE, BY_CHANCE = 0.7, 0.02, 0.08
# A typical row's squared distance from its prototype is this many log-odds.
PROTOTYPE_SHARPNESS = 16

# The student. All from tables, with experiments/distillation_study.py.
HIDDEN, BATCH, LEARNING_RATE, WEIGHT_DECAY = (128, 64), 128, 0.01, 0.05
# A step for each row, within these limits. Regression must be matched more closely than a class.
CLASS_STEPS, REGRESSION_STEPS = (400, 800), (1000, 1500)
# The shares of the training that go to made-up rows, and at least to rows that have a label.
MADE_UP_SHARE, LABELLED_SHARE = 0.6, 0.08
