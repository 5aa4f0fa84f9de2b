package events

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// segments is one workspace's records on disk: a bounded log of blobs, in files that are named after the offset of their first byte.
// A blob has its size and its checksum before it, so one that a crash has cut off is never read.
type segments struct {
	dir   string
	limit int64
	// files is nil until the directory has been read. It has the oldest first.
	files []segment
	// unwritten follows the last file's bytes.
	unwritten []byte
}

type segment struct{ start, size int64 }

const (
	headerSize = 8
	// segmentsInLimit is about how many files a full log has. It drops the oldest one whole.
	segmentsInLimit = 8
)

func (s *segments) path(file segment) string {
	return filepath.Join(s.dir, strconv.FormatInt(file.start, 10))
}

func (s *segments) load() {
	if s.files != nil {
		return
	}
	s.files = []segment{}
	entries, _ := os.ReadDir(s.dir) // there may be none yet
	for _, entry := range entries {
		start, err1 := strconv.ParseInt(entry.Name(), 10, 64)
		if info, err2 := entry.Info(); err1 == nil && err2 == nil {
			s.files = append(s.files, segment{start, info.Size()})
		}
	}
	slices.SortFunc(s.files, func(a, b segment) int { return int(a.start - b.start) })
	s.startFile()
}

// startFile takes the time for an offset, if it can. So no offset is used twice, even after files have been lost.
func (s *segments) startFile() {
	start := time.Now().UnixNano()
	if last := len(s.files) - 1; last >= 0 {
		start = max(start, s.files[last].start+s.files[last].size)
	}
	s.files = append(s.files, segment{start: start})
}

// add returns the blob's offset, or nil for none. write must follow.
func (s *segments) add(blob []byte) (*int64, error) {
	if blob == nil {
		return nil, nil
	}
	s.load()
	var err error
	if s.files[len(s.files)-1].size+int64(len(s.unwritten)) >= s.limit/segmentsInLimit {
		err = s.write()
		s.startFile()
	}
	last := s.files[len(s.files)-1]
	offset := last.start + last.size + int64(len(s.unwritten))
	s.unwritten = binary.BigEndian.AppendUint32(s.unwritten, uint32(len(blob)))
	s.unwritten = binary.BigEndian.AppendUint32(s.unwritten, crc32.ChecksumIEEE(blob))
	s.unwritten = append(s.unwritten, blob...)
	return &offset, err
}

// write first removes the oldest files, so that the log never exceeds its limit.
func (s *segments) write() error {
	if len(s.unwritten) == 0 {
		return nil
	}
	last := &s.files[len(s.files)-1]
	path, at, blobs := s.path(*last), last.size, s.unwritten
	last.size += int64(len(blobs))
	s.unwritten = nil
	err := errors.Join(s.trim(), os.MkdirAll(s.dir, 0o700))
	file, failure := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if failure == nil {
		_, failure = file.WriteAt(blobs, at)
		failure = errors.Join(failure, file.Close())
	}
	return errors.Join(err, failure)
}

func (s *segments) trim() (err error) {
	var total int64
	for _, file := range s.files {
		total += file.size
	}
	for ; total > s.limit && len(s.files) > 1; s.files = s.files[1:] {
		total -= s.files[0].size
		err = errors.Join(err, os.RemoveAll(s.path(s.files[0])))
	}
	return err
}

// read returns nil for a blob that has been dropped or damaged, and for a nil offset.
func (s *segments) read(offset *int64) []byte {
	if offset == nil {
		return nil
	}
	s.load()
	at := slices.IndexFunc(s.files, func(file segment) bool { return file.start <= *offset && *offset < file.start+file.size })
	if at < 0 {
		return nil
	}
	file, err := os.Open(s.path(s.files[at]))
	if err != nil {
		return nil
	}
	defer file.Close()
	start := *offset - s.files[at].start
	var header [headerSize]byte
	_, err = file.ReadAt(header[:], start)
	size := int64(binary.BigEndian.Uint32(header[:]))
	if err != nil || size == 0 || size > s.files[at].size {
		return nil
	}
	blob := make([]byte, size)
	if _, err := file.ReadAt(blob, start+headerSize); err != nil || crc32.ChecksumIEEE(blob) != binary.BigEndian.Uint32(header[4:]) {
		return nil
	}
	return blob
}
