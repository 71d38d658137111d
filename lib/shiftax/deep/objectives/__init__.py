"""The deep methods, by name."""

from shiftax.deep.objective import Objective, SourceOnly
from shiftax.deep.objectives.adversarial import Cdan, RevGrad
from shiftax.deep.objectives.clustering import Cat, RevGradCat, RobustRevGradCat
from shiftax.deep.objectives.confidence import Mcc, Shot
from shiftax.deep.objectives.discrepancy import Dan, DanWithConfusion, Jan

OBJECTIVES: dict[str, type[Objective]] = {
    "source_only": SourceOnly,
    "dan": Dan,
    "dan_dc": DanWithConfusion,
    "revgrad": RevGrad,
    "cat": Cat,
    "revgrad_cat": RevGradCat,
    "rrevgrad_cat": RobustRevGradCat,
    "jan": Jan,
    "cdan": Cdan,
    "mcc": Mcc,
    "shot": Shot,
}
