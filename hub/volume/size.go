package volume

import (
	"context"
	"io/fs"
	"os"
	"syscall"
)

// maxSizeDepth bounds the directories that a measurement holds open.
const maxSizeDepth = 256

// Size returns the bytes that some directories take on disk. A file with several names counts once in all.
func Size(ctx context.Context, dirs ...string) (size int64) {
	for _, dir := range dirs {
		if root, err := os.OpenRoot(dir); err == nil {
			size += sizeOf(ctx, root, 0)
			root.Close()
		}
	}
	return size
}

func sizeOf(ctx context.Context, dir *os.Root, depth int) (size int64) {
	entries, _ := fs.ReadDir(dir.FS(), ".") // what cannot be read is not counted
	for _, entry := range entries {
		info, err := dir.Lstat(entry.Name())
		if err != nil || ctx.Err() != nil {
			continue
		}
		stat := info.Sys().(*syscall.Stat_t)
		if !info.IsDir() {
			size += stat.Blocks * 512 / max(1, int64(stat.Nlink))
			continue
		}
		below, err := dir.OpenRoot(entry.Name() + "/.")
		if err != nil {
			continue
		}
		if depth < maxSizeDepth {
			size += stat.Blocks*512 + sizeOf(ctx, below, depth+1)
		}
		below.Close()
	}
	return size
}
