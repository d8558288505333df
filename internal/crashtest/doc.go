// Package crashtest holds the tests of recovery as a whole: a dataflow with nested
// loops, state and timers is crashed, restored and rescaled, and its output compared
// with a plain program's.
//
// GYRE_KILLS sets how many real processes TestKills kills.
package crashtest
