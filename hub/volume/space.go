package volume

import (
	"math"

	"golang.org/x/sys/unix"
)

const (
	maxReserve = 2 << 30
	// minSaveRoom lets a small kernel be saved as long as the disk takes anything.
	minSaveRoom = 1 << 20
)

// Space is the room on the data directory's disk, in bytes.
type Space struct{ Total, Free int64 }

// Space measures the disk. One that does not tell its size counts as having room.
func (d *DataDir) Space() Space {
	var stat unix.Statfs_t
	if unix.Statfs(d.root, &stat) != nil || stat.Blocks == 0 {
		return Space{Total: math.MaxInt64 / 2, Free: math.MaxInt64 / 2}
	}
	return Space{Total: int64(stat.Blocks) * stat.Frsize, Free: int64(stat.Bavail) * stat.Frsize}
}

// Reserve is how much the hub tries to keep free.
func (s Space) Reserve() int64 { return min(s.Total/10, maxReserve) }

// NearlyFull reports whether less than the reserve is free.
func (s Space) NearlyFull() bool { return s.Free < s.Reserve() }

// Low reports whether the disk is nearly full, or soon could be.
func (s Space) Low() bool { return s.Free < 2*s.Reserve() }

// RoomForSaves is how much a kernel's save may take. It can use half of the reserve.
func (s Space) RoomForSaves() int64 { return max(s.Free-s.Reserve()/2, minSaveRoom) }

// Room is how much a snapshot or an image may take. Those leave the reserve alone.
func (s Space) Room() int64 { return s.Free - s.Reserve() }

// Shares reports whether a directory is on the same disk as the data directory.
func (d *DataDir) Shares(dir string) bool {
	var own, other unix.Stat_t
	return unix.Stat(d.root, &own) == nil && unix.Stat(dir, &other) == nil && own.Dev == other.Dev
}
