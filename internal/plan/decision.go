// Package plan chooses a node's next step from desired state and observed
// facts. It does no I/O and reads no clock, so saved facts reproduce any
// decision. Wait clears by itself; Blocked needs a person.
package plan
