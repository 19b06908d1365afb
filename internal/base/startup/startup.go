// Package startup puts off the first garbage collection. The libraries' initialisers allocate just enough to
// set off one that frees little, and every boot would wait for it several times.
package startup

import (
	"runtime"
	"runtime/debug"
)

// The package imports next to nothing, so this runs before the large libraries are initialised.
func init() {
	// A library links in the heap profiler, whose tables would stay in memory unread.
	runtime.MemProfileRate = 0
	usual := debug.SetGCPercent(300)
	// The first collection finds this object unused.
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
