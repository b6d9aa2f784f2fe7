"""The parts that every robot shares. Units are SI; x is forward and z is up."""

MIN_LEGS = 3
NUM_SLOTS = 6
SLOT_ANGLES_DEG = tuple(30.0 + 60.0 * slot for slot in range(NUM_SLOTS))

# One entry per joint of a leg.
JOINT_NAMES = ("abd", "hip", "knee")
JOINT_AXES = ((0, 0, 1), (0, 1, 0), (0, 1, 0))  # in the leg's frame, whose x points outward
JOINT_RANGES = ((-0.6, 0.6), (-0.6, 1.4), (-2.2, 0.2))  # rad
STAND = (0.0, 0.5, -1.0)  # rad
NUM_JOINTS = NUM_SLOTS * len(JOINT_NAMES)

PLATE_THICKNESS = 0.02  # m
HIP_RADIUS, THIGH_RADIUS, SHIN_RADIUS = 0.02, 0.012, 0.008  # m
HIP_MASS, THIGH_MASS, SHIN_MASS = 0.055, 0.09, 0.085  # kg
CONTACT_RADIUS = 0.012  # m, of the massless spheres at each knee and foot
SPAWN_CLEARANCE = 0.001  # m, under the lowest foot

# A 55 g hobby bus servo.
SERVO_GAIN = 17.8  # N m / rad
SERVO_TORQUE_LIMIT = 3.35  # N m
JOINT_DAMPING = 0.6  # N m s / rad
JOINT_ARMATURE = 0.028  # kg m^2

TIMESTEP = 0.004  # s
SUBSTEPS = 5  # physics steps to a control step
