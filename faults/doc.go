// Package faults holds only tests. They build pledger, run it as real
// processes, break those and their broker, and compare the result with the
// simulator's truth. docs/faults.md says how to run the long ones.
package faults
