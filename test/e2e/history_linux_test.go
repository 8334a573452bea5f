package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/twister2go/twister2/history"
	"github.com/twister2go/twister2/history/timeline"
)

func (u *testUser) readHistory() (r history.Run) {
	u.Helper()
	u.must(json.Unmarshal(u.run(0, "twister2 history last --json").stdout.Bytes(), &r))
	return r
}

// formatStatuses returns "RUN-STATUS: ATTEMPT-STATUS...".
func formatStatuses(r history.Run) string {
	text := string(r.Status) + ":"
	for _, a := range r.Attempts {
		text += " " + string(a.Status)
	}
	return text
}

func TestHistoryNamesTheFailedTask(t *testing.T) {
	u := newTestUser(t)
	u.run(1, "twister2 submit standalone --workers 2"+relaxJob+"--fault panic --victim 1")
	u.run(0, "twister2 history last").expectOutput("relax, failed", `of "UpdateReduce", attempt 1, worker 1 on`, `in iteration 3 of loop "relax"`, "injected panic", "Critical path")
	var tree struct {
		Status   string
		Attempts []struct {
			Dags []struct {
				Status   string
				Vertices []struct {
					Tasks []struct {
						Attempts []struct {
							Status   string
							Counters map[string]int64
						}
					}
				}
			}
		}
	}
	u.must(json.Unmarshal(u.run(0, "twister2 history --json last --trace trace.json").stdout.Bytes(), &tree))
	const writtenCount = 100 + 60 + 1 + 1 // by SendRecv, AllToAll, Gather and the reduction
	dags := tree.Attempts[0].Dags
	if attempt := dags[len(dags)-2].Vertices[0].Tasks[5].Attempts[0]; tree.Status != "failed" || dags[len(dags)-1].Status != "failed" || attempt.Status != "succeeded" || attempt.Counters["records.written"] != writtenCount {
		t.Errorf("the tree is %+v", tree)
	}
	u.run(1, "twister2 history last --trace trace.json").expectOutput("--overwrite")
	if trace, err := os.ReadFile(u.path("trace.json")); err != nil || string(trace) != u.run(0, "twister2 history last --trace -").stdout.String() {
		t.Errorf("the trace's file differs: %v", err)
	}
	dir := u.lastRun().Dir
	u.run(0, "twister2 clear last")
	if _, err := os.Stat(dir); err == nil {
		t.Error("clear did not remove the run directory")
	}
}

func TestRestartsAndResumesAreAttempts(t *testing.T) {
	u := newTestUser(t)
	u.run(0, submitCheckpointing+"--workers 2"+relaxJob+"--fault KILL --victim 1 --once injected")
	r := u.readHistory()
	if w := r.Attempts[0].Workers[1]; formatStatuses(r) != "succeeded: lost succeeded" || w.Status != history.Lost || !strings.Contains(w.Diagnostics, "SIGKILL") || len(r.Attempts[1].Executions) == 0 {
		t.Errorf("%s, with %+v", formatStatuses(r), r.Attempts[0].Workers)
	}
	if w := r.Attempts[0].Workers[0]; w.Status != history.Killed {
		t.Errorf("the other worker is %s: %s", w.Status, w.Diagnostics)
	}

	u = newSerialTestUser(t)
	u.run(75, submitCheckpointing+"--workers 2"+relaxJob+suspendFlags)
	u.run(0, "twister2 resume last --workers 3")
	r = u.readHistory()
	before, after := r.Attempts[0].Loops[0], r.Attempts[1].Loops[0]
	if formatStatuses(r) != "succeeded: suspended succeeded" || len(r.Attempts[1].Workers) != 3 || before.Iterations+after.Iterations != 12 || int64(after.Points[0].Iteration) != before.Iterations {
		t.Errorf("%s, with %d and %d iterations", formatStatuses(r), before.Iterations, after.Iterations)
	}
}

func TestHistoryOutlivesItsCoordinator(t *testing.T) {
	u := newTestUser(t)
	c := u.command(submitCheckpointing + "--workers 2" + relaxJob + "--fault gate --victim 1 --once injected").start()
	hasGateTaskWithStatus := func(status history.Status) bool {
		for _, a := range u.lastRun().History().Attempts {
			for _, execution := range a.Executions {
				for _, attempt := range execution.TaskAttempts() {
					if execution.Loop == "relax" && execution.Iteration == 3 && attempt.Worker == 1 && attempt.Status == status {
						return true
					}
				}
			}
		}
		return false
	}
	u.waitUntil("the task at the gate to appear in the history", func() bool { return hasGateTaskWithStatus(history.Running) })
	u.must(c.cmd.Process.Kill())
	c.wait(killedBySignal)
	u.waitForNoProcesses()
	if r := u.readHistory(); formatStatuses(r) != "lost: lost" || !hasGateTaskWithStatus(history.Lost) {
		t.Errorf("after the kill it is %s", formatStatuses(r))
	}
	u.run(0, "twister2 resume last")
	if r := u.readHistory(); formatStatuses(r) != "succeeded: lost succeeded" {
		t.Errorf("after the resume it is %s", formatStatuses(r))
	}
}

func TestRunWithoutHistoryStillOpens(t *testing.T) {
	u := newTestUser(t)
	u.run(0, "twister2 submit local --history none iterative")
	if _, err := os.Stat(u.lastRun().Path(history.FileName)); err == nil {
		t.Error("there is a history")
	}
	u.run(0, "twister2 history last").expectOutput("iterative, succeeded", "No history was recorded")
	u.run(2, "twister2 submit local --history files iterative").expectOutput("file, timeline or none")
	u.run(2, "twister2 submit local --history timeline iterative").expectOutput("history.url")
}

func TestHistoryIsPostedWithoutStoringToken(t *testing.T) {
	u := newTestUser(t)
	store, err := timeline.OpenStore(u.path("store"))
	u.must(err)
	defer func() { u.must(store.Close()) }()
	server := httptest.NewServer(&timeline.Handler{Store: store, Identify: func(r *http.Request) (timeline.Caller, bool) {
		return timeline.Caller{User: "ann", MayPost: true}, r.Header.Get("Authorization") == "Bearer s3cret"
	}})
	defer server.Close()
	submit := "twister2 submit standalone --workers 2 --history timeline --set history.url=" + server.URL + " iterative"
	u.writeFile("token", "s3cret\n")
	u.run(0, submit+" --set history.token-file=token")
	posted, err := store.Run(u.lastRun().ID)
	u.must(err)
	if local := u.readHistory(); posted.Status != history.Succeeded || fmt.Sprint(posted.Counters) != fmt.Sprint(local.Counters) || len(posted.Attempts[0].Executions) != 11 {
		t.Errorf("the server has %+v", posted.Header)
	}

	u.env = append(u.env, "TWISTER2_HISTORY_TOKEN=s3cret-expired")
	if c := u.run(0, submit); c.countOutput("the server responded with 401") != 1 || c.countOutput("s3cret") > 0 {
		t.Errorf("with a wrong token the output is %s", &c.stderr)
	}
	server.Close()
	u.run(0, submit).expectOutput("warning: history: post to")
	if r := u.readHistory(); r.Counters[history.RecordsRead] != 40_000 {
		t.Errorf("without its server the file has %v", r.Counters)
	}
	u.must(os.CopyFS(u.path("store/home"), os.DirFS(u.home)))
	for name, text := range u.readTree("store") {
		if strings.Contains(text, "s3cret") {
			t.Errorf("%s contains the token", name)
		}
	}
}

func TestReadyJobsReportTheirProgress(t *testing.T) {
	u := newTestUser(t)
	lastValue := func(loop, name string) float64 {
		for _, l := range u.readHistory().Attempts[0].Loops {
			for _, v := range l.Points[len(l.Points)-1].Values {
				if strings.HasPrefix(l.Name, loop) && v.Name == name {
					return float64(v.Value)
				}
			}
		}
		return 0
	}
	var result struct{ Inertia, Objective float64 }
	u.run(0, "twister2 submit local generate points --rows 2000 --output points")
	u.must(json.Unmarshal(u.run(0, "twister2 submit local --json kmeans --input points --k 5 --tolerance 1e-15").summary().Result, &result))
	if actual := lastValue("kmeans", "inertia"); !(math.Abs(actual-result.Inertia) < 1e-9*result.Inertia) {
		t.Errorf("the last inertia is %v, but the result has %v", actual, result.Inertia)
	}
	u.writeFile("rows.csv", "x,label\n1,a\n2,a\n3,b\n2.5,a\n2.2,b\n4,b\n")
	u.must(json.Unmarshal(u.run(0, "twister2 submit local --json logreg --input rows.csv --label label").summary().Result, &result))
	if actual := lastValue("", "loss"); actual != result.Objective || actual == 0 {
		t.Errorf("the last loss is %v, but the result has %v", actual, result.Objective)
	}
}
