"""The deep methods, by name."""

from shiftax.deep.objective import Objective, SourceOnly
from shiftax.deep.objectives.adversarial import Cdan, Mdd, RevGrad
from shiftax.deep.objectives.clustering import Cat, RevGradCat, RobustRevGradCat
from shiftax.deep.objectives.confidence import FixMatch, InfoMax, Mcc, Shot, Tent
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
    "infomax": InfoMax,
    "shot": Shot,
    "mdd": Mdd,
    "fixmatch": FixMatch,
    "tent": Tent,
}
