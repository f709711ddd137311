from .api.baseline import baseline as baseline
from .api.calibrate import calibrate as calibrate
from .api.compare import Comparison as Comparison
from .api.compare import compare as compare
from .api.crash_model import CrashModel as CrashModel
from .api.crash_model import fit_crashes as fit_crashes
from .api.crash_model import load_model as load_model
from .api.crashes import CrashAnalysis as CrashAnalysis
from .api.crashes import analyze_crashes as analyze_crashes
from .api.demo import demo as demo
from .api.design import design as design
from .api.growth import growth as growth
from .api.perturb import perturb as perturb
from .api.power import power as power
from .api.predict import predict as predict
from .api.run import run as run
from .api.status import status as status
from .api.sweep import sweep as sweep
from .errors import InputError as InputError

__version__: str
