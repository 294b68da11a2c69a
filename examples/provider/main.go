// Command provider is a hosting provider's end of treehaul's webhook, for one
// customer. It checks each message, and runs "treehaul deploy" on its own host:
//
//	CUSTOMER_TOKEN=… provider -repository registry.example.com/studio/game -- --to podman:studio --port 7777/udp
//
// It speaks plain HTTP, so it belongs behind a proxy that speaks TLS.
package main

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// freshness is how long a signature counts, and so how long its key must be remembered.
const freshness = 5 * time.Minute

type message struct {
	Version          int
	Event, Reference string
}

type answer struct {
	Status    string `json:"status"`
	Message   string `json:"message,omitempty"`
	Logs      string `json:"logs,omitempty"`
	Reference string `json:"reference,omitempty"`
	Previous  string `json:"previous,omitempty"`
}

// job is one message being carried out. Its answer is set once done is closed.
type job struct {
	done   chan struct{}
	answer answer
}

type provider struct {
	token      []byte
	allowed    *regexp.Regexp
	deployArgs []string

	jobs sync.Map // by idempotency key

	deploying sync.Mutex
	last      answer // to the last deployment
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address to serve")
	repository := flag.String("repository", "", "the customer's repository")
	flag.Parse()
	token := os.Getenv("CUSTOMER_TOKEN")
	if token == "" || *repository == "" {
		log.Fatal("set CUSTOMER_TOKEN and -repository")
	}
	p := &provider{token: []byte(token), deployArgs: flag.Args(), allowed: regexp.MustCompile(`^` + regexp.QuoteMeta(*repository) + `@sha256:[0-9a-f]{64}$`)}
	log.Fatal((&http.Server{Addr: *listen, Handler: p, ReadTimeout: time.Minute}).ListenAndServe())
}

func (p *provider) signed(header http.Header, body []byte) bool {
	timestamp := header.Get("Treehaul-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	mac := hmac.New(sha256.New, p.token)
	fmt.Fprintf(mac, "%s.%s.%s", timestamp, header.Get("Idempotency-Key"), body)
	return err == nil && time.Since(time.Unix(seconds, 0)).Abs() < freshness &&
		hmac.Equal(fmt.Appendf(nil, "sha256=%x", mac.Sum(nil)), []byte(header.Get("Treehaul-Signature")))
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m message
	body, err := io.ReadAll(io.LimitReader(r.Body, 64<<10))
	switch {
	case err != nil || !p.signed(r.Header, body):
		http.Error(w, "the signature is wrong; check your token and your clock", http.StatusUnauthorized)
		return
	case json.Unmarshal(body, &m) != nil || m.Version != 1 || m.Event != "deploy" && m.Event != "rollback":
		http.Error(w, "unknown message", http.StatusBadRequest)
		return
	case m.Event == "deploy" && !p.allowed.MatchString(m.Reference):
		http.Error(w, "that image is not in your repository", http.StatusForbidden)
		return
	}
	key := r.Header.Get("Idempotency-Key")
	stored, repeated := p.jobs.LoadOrStore(key, &job{done: make(chan struct{})})
	j := stored.(*job)
	if !repeated {
		go func() {
			j.answer = p.carryOut(m)
			close(j.done)
			time.AfterFunc(3*freshness, func() { p.jobs.Delete(key) })
		}()
	}
	reply := answer{Status: "pending", Message: "the server is starting"}
	select {
	case <-j.done:
		reply = j.answer
	case <-time.After(time.Second):
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply) // a client that missed it asks again
}

func (p *provider) carryOut(m message) answer {
	p.deploying.Lock()
	defer p.deploying.Unlock()
	switch {
	case m.Event == "deploy":
		return p.deploy(m.Reference)
	case m.Reference == "" || m.Reference == p.last.Reference && p.last.Status == "deployed":
		return p.deploy("--rollback")
	case m.Reference == p.last.Reference:
		return answer{Status: "unchanged"} // it changed nothing, or treehaul deploy has undone it already
	}
	return answer{Status: "superseded"}
}

func (p *provider) deploy(what string) answer {
	var result struct {
		answer
		Errors []struct{ Error string }
	}
	out, err := exec.Command("treehaul", append([]string{"deploy", "--json", what}, p.deployArgs...)...).Output()
	if json.Unmarshal(out, &result) != nil || err != nil {
		result.Reference, result.Status, result.Message = cmp.Or(result.Reference, what), "failed", "the provider could not start it"
		if len(result.Errors) > 0 {
			result.Message = result.Errors[0].Error
		}
	}
	p.last = result.answer
	log.Printf("%s: %s %s", what, result.Status, result.Message)
	return result.answer
}
