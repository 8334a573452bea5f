package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/twister2go/twister2/config"
	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/internal/controlplane/runstore"
	"github.com/twister2go/twister2/internal/protocol"
)

// In jobTemplate, every user-supplied string is quoted. The FailJob exit codes are those of a failed run and of a
// container that cannot start, for which a retry is useless. Evictions do not count against backoffLimit.
const jobTemplate = `apiVersion: batch/v1
kind: Job
metadata:
  name: ${name}
  labels: {app.kubernetes.io/managed-by: twister2}
spec:
  completionMode: Indexed
  completions: ${workers}
  parallelism: ${workers}
  backoffLimit: ${backoffLimit}
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {containerName: twister2, operator: In, values: [1, 2, 126, 127, 128, 130, 255]}
  successPolicy:
    rules: [{succeededIndexes: "0"}]
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels: {app.kubernetes.io/managed-by: twister2}
    spec:
      restartPolicy: Never
      subdomain: ${name}
      terminationGracePeriodSeconds: ${graceSeconds}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: twister2
          image: ${image}
          args: [rank-of, ${run}]
          workingDir: ${mount}
          env:
            - {name: ${roleVariable}, value: ${role}}
            - {name: ${runSpecVariable}, value: ${runSpec}}
          resources:
            ${resources}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: secret, mountPath: ${secretDir}, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: data, mountPath: ${mount}}
      volumes:
        - {name: secret, secret: {secretName: ${name}}}
        - {name: scratch, emptyDir: {}}
        - {name: data, ${volumeSource}}
`

const ownedMetadata = `metadata:
  name: ${name}
  labels: {app.kubernetes.io/managed-by: twister2}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: ${name}, uid: ${uid}}]`

const ownedTemplate = `apiVersion: v1
kind: Service
` + ownedMetadata + `
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: ${name}}
---
apiVersion: v1
kind: Secret
` + ownedMetadata + `
immutable: true
stringData: {token: ${token}}
`

// maxRunSpecSize is below Linux's limit of 128 KiB for one environment variable.
const maxRunSpecSize = 120 << 10

func renderJobManifest(b runstore.Batch, r runstore.Record, s config.Settings) (string, error) {
	spec, err := json.Marshal(runSpec{JobName: b.ID, Run: runstore.Record{
		Version: runstore.Version, ID: r.ID, Name: r.Name, Created: r.Created,
		Job: r.Job, Args: r.Args, Type: r.Type, Settings: r.Settings, Status: history.Queued, RetryFailed: r.RetryFailed, ResumedAfter: r.ResumedAfter,
	}})
	if err != nil {
		return "", err
	}
	if len(spec) > maxRunSpecSize {
		return "", fmt.Errorf("the job's arguments and settings take %d bytes, and a pod can be given %d; name a directory or a pattern instead of many files", len(spec), maxRunSpecSize)
	}
	k, workers := s.Kubernetes, cmp.Or(s.Workers, 1)
	resources, volumeSource := fmt.Sprintf("requests: {cpu: %d}", cmp.Or(s.Threads, 1)), "emptyDir: {}"
	if k.Memory != 0 {
		resources = fmt.Sprintf("requests: {cpu: %d, memory: %d}\n            limits: {memory: %[2]d}", cmp.Or(s.Threads, 1), k.Memory)
	}
	if k.Volume != "" {
		volumeSource = "persistentVolumeClaim: {claimName: " + quoteYAML(k.Volume) + "}"
	}
	return expandTemplate(jobTemplate, map[string]any{
		"name": quoteYAML(b.ID), "run": quoteYAML(r.ID), "image": quoteYAML(k.Image), "mount": quoteYAML(k.Mount),
		"runSpec": quoteYAML(strings.ReplaceAll(string(spec), "$", "$$")), // The kubelet expands $(NAME).
		"workers": workers, "backoffLimit": min(workers*s.Failure.MaxLost, 1<<30), "graceSeconds": int((s.Failure.PreemptionGrace + 10*time.Second).Seconds()),
		"roleVariable": protocol.RoleVariable, "role": Role, "runSpecVariable": runSpecVariable, "secretDir": secretDir,
		"resources": resources, "volumeSource": volumeSource,
	}), nil
}

// renderOwnedManifests returns the Service and the Secret. The Job owns them, so they are deleted with it.
func renderOwnedManifests(b runstore.Batch, jobUID, token string) string {
	return expandTemplate(ownedTemplate, map[string]any{"name": quoteYAML(b.ID), "uid": quoteYAML(jobUID), "token": quoteYAML(token)})
}

// expandTemplate replaces each ${key} in template. Package text/template must not be used: it calls
// methods by name, which makes the linker keep every exported method in every job's binary.
func expandTemplate(template string, values map[string]any) string {
	return os.Expand(template, func(key string) string { return fmt.Sprint(values[key]) })
}

// quoteYAML relies on Go's escape sequences being a subset of YAML's.
func quoteYAML(text string) string { return fmt.Sprintf("%+q", text) }
