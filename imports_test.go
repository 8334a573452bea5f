package twister2_test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/twister2go/twister2"

// layers lists the package directories from the lowest layer to the highest. A package may import only packages
// of lower layers, and those under its own entry. A package that is not listed belongs to its nearest listed ancestor.
var layers = [][]string{
	{"internal/sys", "internal/cmdline", "internal/kernel", "internal/partition", "internal/testenv", "placement"},
	{"internal/storage", "internal/serde", "internal/ir"},
	{"internal/sys/subprocess", "internal/taskruntime", "codec", "config", "history"},
	{"comms", "dataset", "internal/recorder", "internal/redact", "internal/jobresult", "taskgraph"},
	{"history/timeline", "internal/protocol", "window"},
	{"internal/launch/agent"},
	{"internal/launch/ssh", "internal/storage/filecache", "internal/tasklet"},
	{"executor", "pool", "cluster", "internal/controlplane/runstore", "internal/controlplane/worker"},
	{"internal/launch"},
	{"internal/controlplane"},
	{"linalg"},
	{"grid"},
	{".", "ml"},
	{"twister2test"},
	{"cmd", "examples", "bench", "tools", "test"},
}

// publicAPIOnly lists the directories whose code must be writable by a user. They may also import
// internal/kernel, which is arithmetic on slices and has no access to the runtime.
var publicAPIOnly = []string{"linalg/", "grid/", "ml/", "examples/", "cmd/twister2/internal/jobs"}

// findLayer returns the entry of layers that pkg belongs to, and its index.
func findLayer(t *testing.T, pkg string) (entry string, index int) {
	for dir := pkg; ; dir = path.Dir(dir) {
		if dir == "." && pkg != "." {
			t.Fatalf("package %s is in no layer", pkg)
		}
		if index := slices.IndexFunc(layers, func(dirs []string) bool { return slices.Contains(dirs, dir) }); index >= 0 {
			return dir, index
		}
	}
}

func runGoList(t *testing.T, args ...string) string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func trimModule(importPath string) (pkg string, inModule bool) {
	rest, inModule := strings.CutPrefix(importPath, module)
	return path.Join(".", rest), inModule
}

func TestPackagesImportOnlyLowerLayers(t *testing.T) {
	for line := range strings.Lines(runGoList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		fields := strings.Fields(line)
		pkg, _ := trimModule(fields[0])
		entry, layer := findLayer(t, pkg)
		isPublicAPIOnly := slices.ContainsFunc(publicAPIOnly, func(dir string) bool { return strings.HasPrefix(pkg+"/", dir) })
		for _, importPath := range fields[1:] {
			// examples/stream reads from the user's own NATS server.
			if strings.HasPrefix(importPath, "github.com/nats-io/") && entry != "comms" && entry != "bench" && pkg != "examples/stream" {
				t.Errorf("%s imports %s, which only comms may import", pkg, importPath)
			}
			imported, inModule := trimModule(importPath)
			if !inModule {
				continue
			}
			importedEntry, importedLayer := findLayer(t, imported)
			if importedEntry != entry && importedLayer >= layer {
				t.Errorf("%s, in layer %d, imports %s, in layer %d", pkg, layer, imported, importedLayer)
			}
			if isPublicAPIOnly && strings.HasPrefix(imported, "internal/") && importedEntry != "internal/kernel" {
				t.Errorf("%s must use only the public API, but imports %s", pkg, imported)
			}
		}
	}
}

func TestUserBinariesLinkNeitherCommandLineNorAlgorithms(t *testing.T) {
	linked := runGoList(t, "-deps", ".")
	// With text/template, the linker keeps every exported method, which makes a binary a fifth larger and slower to link.
	for _, excluded := range []string{module + "/ml", module + "/linalg", module + "/grid", module + "/cmd", "github.com/urfave/cli", "text/template"} {
		if strings.Contains(linked, excluded) {
			t.Errorf("the root package links %s", excluded)
		}
	}
}
