package slurm

import "strings"

// An outlook says what comes of a task that waits.
type outlook int

const (
	// queued is the ordinary wait for a turn.
	queued outlook = iota
	// stalled lasts until someone acts, or maintenance ends.
	stalled
	// hopeless lasts for ever, for every task with the same options.
	hopeless
	// broken lasts for ever, but a new task may well run.
	broken
)

// explainReason tells why a waiting task does not run, and what to do about it.
func explainReason(reason string) (outlook, string) {
	has := func(part string) bool { return strings.Contains(reason, part) }
	const smaller = "lower --slurm_cpus or --slurm_mem, or choose another --slurm_partition"
	isLimitOfOneJob := has("PerJob") || has("PerNode")
	isLimitOfTime := has("Minutes") || has("Wall")
	switch name, _, _ := strings.Cut(reason, ","); {
	case name == "PartitionConfig" || name == "PartitionNodeLimit" || name == "MaxMemPerLimit":
		return hopeless, "no node of the partition offers what a task asks for; " + smaller
	case name == "PartitionTimeLimit" || has("MaxWallDurationPerJob"):
		return hopeless, "its time is above the site's limit; lower --slurm_time, as the work goes on in new tasks anyway"
	case name == "BadConstraints":
		return hopeless, "no node meets its constraints; check --slurm_constraint, --slurm_cpus and --slurm_option"
	case name == "DependencyNeverSatisfied":
		return hopeless, "the job that it depends on did not end as required; drop that --slurm_option"
	case name == "InvalidAccount":
		// A site that checks accounts refuses a wrong one at submission.
		return stalled, "Slurm 23.11 says that of sound jobs where it has no accounting database, and starts them within a minute or so; if it lasts, check --slurm_account"
	case name == "AccountNotAllowed":
		return hopeless, "its account is not allowed here; give another --slurm_account or --slurm_partition"
	case name == "InvalidQOS" || name == "QOSNotAllowed":
		return hopeless, "its QOS is not allowed here; give another --slurm_qos or --slurm_partition"
	case has("Max") && isLimitOfOneJob:
		return hopeless, "a task asks for more than your account or QOS allows one job; " + smaller
	case has("QOSMin"):
		return hopeless, "a task asks for less than its QOS requires; give another --slurm_qos or --slurm_partition, or ask for more"
	case has("requeued held") || name == "JobHoldMaxRequeue":
		return broken, "Slurm could not start it, and holds it"
	case name == "JobHeldUser" || name == "JobHeldAdmin" || name == "ReservationDeleted":
		return stalled, "it is held until someone runs scontrol release"
	case name == "PartitionDown" || name == "PartitionInactive":
		return stalled, "its partition is closed for now; wait, or choose another --slurm_partition"
	case name == "ReqNodeNotAvail" || has("DOWN, DRAINED"):
		return stalled, "the nodes that it needs are down or reserved; before maintenance, a shorter --slurm_time may still fit"
	case has("Grp") && isLimitOfTime && !has("RunMinutes"):
		return stalled, "your account or QOS has too little time left; lower --slurm_time, or give another --slurm_account"
	}
	return queued, ""
}
