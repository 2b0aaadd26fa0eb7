from ._domain_transform import domain_transform as domain_transform
from ._edge_aware import edge_aware as edge_aware
from ._guided import guided as guided
