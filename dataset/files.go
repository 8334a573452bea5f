package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files returns the files that pattern names: one file, those in a directory and its subdirectories, or those that
// match a glob. They are in natural order, in which part-2 precedes part-10.
//
// Directories and wildcards skip names that start with "." or "_", such as _SUCCESS, and those that end in ".crc". It
// is an error if there is no file.
func Files(pattern string) ([]File, error) {
	if pattern == "" {
		return nil, errors.New("the input path is empty; specify a file, a directory or a glob")
	}
	paths := []string{pattern}
	if _, err := os.Lstat(pattern); err != nil && strings.ContainsAny(pattern, "*?[") {
		if paths, err = filepath.Glob(pattern); err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return isImplicitAuxiliaryMatch(pattern, path) })
		if len(paths) == 0 {
			return nil, fmt.Errorf("%s: no file matches this pattern", pattern)
		}
	}
	var files []File
	for _, path := range paths {
		var err error
		if files, err = appendFiles(files, path, nil); err != nil {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf(`%s: the directory contains no input files (names that start with "." or "_" are skipped)`, pattern)
	}
	if paths[0] == pattern && files[0].Path != pattern {
		for i := range files {
			files[i].Directory = pattern
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(compareNaturally(a.Path, b.Path), cmp.Compare(a.Path, b.Path)) })
	return files, nil
}

// appendFiles appends the file at path, or all files below it. parents are its ancestor directories, for cycle
// detection.
func appendFiles(files []File, path string, parents []fs.FileInfo) ([]File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, pathError(path, err)
	case info.Mode().IsRegular():
		return append(files, File{Path: path, Size: info.Size(), Modified: info.ModTime()}), nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s: a pipe or device cannot be read in parallel; save the data to a file first", path)
	case slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }):
		return nil, fmt.Errorf("%s: the symbolic link points to a directory that contains it", path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, pathError(path, err)
	}
	parents = append(parents, info)
	for _, entry := range entries {
		if isAuxiliary(entry.Name()) {
			continue
		}
		if files, err = appendFiles(files, filepath.Join(path, entry.Name()), parents); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func isAuxiliary(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, ".crc")
}

// isImplicitAuxiliaryMatch reports whether a wildcard matched an auxiliary name that pattern does not request
// explicitly.
func isImplicitAuxiliaryMatch(pattern, path string) bool {
	for pattern = filepath.Clean(pattern); path != filepath.Dir(path); pattern, path = filepath.Dir(pattern), filepath.Dir(path) {
		if isAuxiliary(filepath.Base(path)) && !isAuxiliary(filepath.Base(pattern)) {
			return true
		}
	}
	return false
}

// compareNaturally compares sequences of digits as numbers, and everything else bytewise.
func compareNaturally(a, b string) int {
	for a != "" && b != "" {
		i, j := countLeadingDigits(a), countLeadingDigits(b)
		order := cmp.Compare(a[0], b[0])
		if i > 0 && j > 0 {
			x, y := strings.TrimLeft(a[:i], "0"), strings.TrimLeft(b[:j], "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		}
		if order != 0 {
			return order
		}
		a, b = a[max(i, 1):], b[max(j, 1):]
	}
	return cmp.Compare(len(a), len(b))
}

func countLeadingDigits(text string) int {
	return len(text) - len(strings.TrimLeft(text, "0123456789"))
}

// pathError prefixes err with path, or returns nil if err is nil. It unwraps an fs.PathError, which would repeat the path and name the system call.
func pathError(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// withOpenFile opens the file for the duration of call. It fails if the file's size or modification time has changed
// since it was listed.
func (f File) withOpenFile(call func(*os.File) error) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return pathError(f.Path, err)
	}
	defer func() { _ = file.Close() }() // it was only read
	err = call(file)
	if info, statErr := file.Stat(); statErr == nil && (info.Size() != f.Size || !info.ModTime().Equal(f.Modified)) {
		return f.errChanged()
	}
	return err
}

// withContent is withOpenFile for a call that needs only the file's decoded content.
func (f File) withContent(ctx context.Context, call func(content) error) error {
	return f.withOpenFile(func(data *os.File) error {
		c, err := openContent(ctx, f, data)
		if err != nil {
			return err
		}
		return call(c)
	})
}

func (f File) errChanged() error {
	return fmt.Errorf("%s: the file changed while it was being read; run again once it is complete", f.Path)
}

func (f File) readAt(data *os.File, to []byte, offset int64) error {
	if n, err := data.ReadAt(to, offset); n < len(to) {
		return pathError(f.Path, err)
	}
	return nil
}
