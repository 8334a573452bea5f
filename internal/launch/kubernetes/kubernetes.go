// Package kubernetes implements the exec type kubernetes. Each pod of an Indexed Job runs the agent
// of one rank, and pod 0 also runs the coordinator. The submitting host contacts only the API
// server, through kubectl, and reads the run's state from the log of pod 0.
package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/twister2go/twister2/cluster"
	"github.com/twister2go/twister2/comms"
	"github.com/twister2go/twister2/config"
	"github.com/twister2go/twister2/internal/cmdline"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/launch/internal/tool"
	"github.com/twister2go/twister2/internal/launch/ranks"
)

// Name is the name of the exec type.
const Name = "kubernetes"

// Type implements cluster.ExecType and cluster.Grouper.
type Type struct{}

// Name implements cluster.ExecType.
func (Type) Name() string { return Name }

// Accepts implements cluster.ExecType.
func (Type) Accepts(s config.Settings) bool { return s.Type == Name }

// IsLocal implements cluster.ExecType.
func (Type) IsLocal() bool { return false }

// Engine returns a batch.Queue.
func (t Type) Engine(s config.Settings) (cluster.Engine, error) { return t.GroupEngine(s, nil) }

// GroupEngine implements cluster.Grouper. groups get the pods with the highest indexes.
func (Type) GroupEngine(s config.Settings, groups []cluster.Group) (cluster.Engine, error) {
	if err := cluster.Refuse(groups, "the pods of a Job are identical, and Kubernetes places them; kubernetes.patch can change them all", "Hosts", "Threads", "Slurm"); err != nil {
		return nil, err
	}
	if s.NoWorkers {
		return nil, errors.New("--workers none cannot be used on Kubernetes, where every pod has a worker")
	}
	switch k := s.Kubernetes; {
	case k.Image == "":
		return nil, errors.New("exec type kubernetes needs --image, an image whose entry point is the job's binary; the Dockerfile builds one")
	case s.CheckpointDir != "" && !isOnSharedVolume(k, s.CheckpointDir):
		return nil, fmt.Errorf("the pods would not share the checkpoint directory %s; it must be under %s, on the claim that --volume names", s.CheckpointDir, k.Mount)
	case k.Volume == "" && s.CheckpointEvery > 0:
		return nil, errors.New("checkpoints need a volume that the pods share; name a PersistentVolumeClaim with --volume")
	}
	pods := newServerConfig(s, groups)
	s.Workers = len(pods.Groups)
	return batchEngine{ranks.NewServer(pods), s}, nil
}

// A batchEngine submits the Job. The embedded Engine is never launched; it provides Layout and Describe.
type batchEngine struct {
	cluster.Engine
	settings config.Settings
}

// runKubectl runs kubectl in the context and namespace of b, with input on its standard input.
func runKubectl(b runstore.Batch, input string, args ...string) (string, error) {
	return tool.Run(input, buildKubectlCommand(b, args...)...)
}

func buildKubectlCommand(b runstore.Batch, args ...string) []string {
	line := []string{"kubectl"}
	if b.Context != "" {
		line = append(line, "--context="+b.Context)
	}
	if b.Namespace != "" {
		line = append(line, "--namespace="+b.Namespace)
	}
	return append(line, args...)
}

func (e batchEngine) newBatch(run *runstore.Run) runstore.Batch {
	k := e.settings.Kubernetes
	return runstore.Batch{System: Name, ID: "twister2-" + run.ID, Context: k.Context, Namespace: k.Namespace}
}

// buildPatchedManifest returns the Job's manifest, with kubernetes.patch applied.
func (e batchEngine) buildPatchedManifest(b runstore.Batch, run *runstore.Run) (string, error) {
	manifest, err := renderJobManifest(b, run.Record, e.settings)
	if patch := e.settings.Kubernetes.Patch; err == nil && patch != "" {
		if manifest, err = runKubectl(b, manifest, "patch", "--local", "--filename=-", "--patch-file="+patch, "--output=yaml"); err != nil {
			err = fmt.Errorf("kubernetes.patch %s: %w", patch, err)
		}
	}
	return manifest, err
}

// Plan implements batch.Queue.
func (e batchEngine) Plan(run *runstore.Run) ([]string, error) {
	b := e.newBatch(run)
	job, err := e.buildPatchedManifest(b, run)
	if err != nil {
		return nil, err
	}
	owned := renderOwnedManifests(b, "(the Job's UID)", "(generated when the run is submitted)")
	create := "# " + cmdline.QuoteWords(buildKubectlCommand(b, "create", "--filename=-")...)
	return []string{create, strings.TrimSpace(job), "---", create, strings.TrimSpace(owned)}, nil
}

// Submit implements batch.Queue. It uses "kubectl create", because apply would copy the secret into an annotation.
func (e batchEngine) Submit(run *runstore.Run) (runstore.Batch, error) {
	b := e.newBatch(run)
	if _, err := exec.LookPath("kubectl"); err != nil {
		return b, errors.New("exec type kubernetes needs kubectl, which is not in $PATH")
	}
	if b.Context == "" { // Pin the context, since the user may switch it later. Inside a pod there is none.
		current, _ := runKubectl(b, "", "config", "current-context")
		b.Context = strings.TrimSpace(current)
	}
	job, err := e.buildPatchedManifest(b, run)
	if err == nil {
		err = e.checkVolume(b)
	}
	if err == nil { // The objects of an earlier submission of this run may still exist.
		_, err = runKubectl(b, "", "delete", "job,service,secret", b.ID, "--ignore-not-found", "--cascade=foreground")
	}
	if err != nil {
		return b, err
	}
	out, err := runKubectl(b, job, "create", "--filename=-", "--output=json")
	if err != nil {
		return b, err
	}
	var created object
	if err = json.Unmarshal([]byte(out), &created); err == nil {
		b.Namespace = created.Metadata.Namespace
		_, err = runKubectl(b, renderOwnedManifests(b, created.Metadata.UID, comms.NewCredentials().Token), "create", "--filename=-")
	}
	if err != nil {
		return b, errors.Join(err, deleteJob(b, false))
	}
	return b, nil
}

// checkVolume returns an error for a PersistentVolumeClaim that is missing or cannot be shared, with which pods would stay pending.
func (e batchEngine) checkVolume(b runstore.Batch) error {
	name := e.settings.Kubernetes.Volume
	if name == "" {
		return nil
	}
	modes, err := runKubectl(b, "", "get", "--output=jsonpath={.spec.accessModes}", "persistentvolumeclaim/"+name)
	if err == nil && e.settings.Workers > 1 && !strings.Contains(modes, "ReadWriteMany") {
		err = fmt.Errorf("the claim %s has the access modes %s, but several workers need ReadWriteMany", name, modes)
	}
	return err
}

// deleteJob deletes a run's Job and the objects that it owns. If wait is true, it returns only when the pods are deleted.
func deleteJob(b runstore.Batch, wait bool) error {
	_, err := runKubectl(b, "", "delete", "job/"+b.ID, "--ignore-not-found", "--cascade=foreground", fmt.Sprint("--wait=", wait))
	return err
}
