package cli

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/twister2go/twister2/internal/cmdline"
)

const modulePath = "github.com/twister2go/twister2"

// resolveJobBinary returns the absolute path of the job binary at the path name. If name is a package directory, it
// builds the package.
func resolveJobBinary(home, name string) (string, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if path, err = buildPackage(home, name, path); err != nil {
			return "", err
		}
	} else if filepath.Ext(path) == ".go" {
		return "", cmdline.Usagef("%s is a source file; name its directory, %s", name, filepath.Dir(name))
	}
	// Any other program would ignore the submit request and run its own main function.
	info, err := buildinfo.ReadFile(path)
	if err != nil || info.Main.Path != modulePath && !slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == modulePath }) {
		return "", cmdline.Usagef(`%s is not a Go program that calls twister2.Main; "twister2 new DIR" writes one`, name)
	}
	return path, nil
}

// buildPackage compiles the package in dir to a stable path under home, so that the go command skips the build if
// nothing has changed.
func buildPackage(home, name, dir string) (string, error) {
	if sources, _ := fs.Glob(os.DirFS(dir), "*.go"); len(sources) == 0 {
		return "", cmdline.Usagef("the directory %s contains no Go files; name a main package, a binary or a built-in job", name)
	}
	buildDirectory, err := lockBuildDirectory(home, dir)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(buildDirectory, filepath.Base(dir))
	// With -buildvcs=false, a commit that changes no source file gives the same binary.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binary)
	// Only debuggers need DWARF, which takes a third of the link time. The flag would replace the user's own -ldflags.
	if goFlags, _ := exec.Command("go", "env", "GOFLAGS").Output(); !bytes.Contains(goFlags, []byte("-ldflags")) { // The build reports a failure.
		cmd.Args = append(cmd.Args, "-ldflags=-w")
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w", name, err)
	}
	return binary, nil
}
