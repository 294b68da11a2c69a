package walker

import (
	"sync"
	"sync/atomic"

	"github.com/treehaul/treehaul/internal/localfs"
)

// task is a directory to open or, with handle, the rest of one that is open.
type task[S any] struct {
	dir    *Dir[S]
	handle *localfs.Dir
}

// stack hands out the newest task first, which keeps the walk depth-first and
// so the backlog small.
type stack[S any] struct {
	mu      sync.Mutex
	more    sync.Cond
	tasks   []task[S]
	workers int32
	idle    atomic.Int32
	stopped bool
}

func newStack[S any](workers int) *stack[S] {
	s := &stack[S]{workers: int32(workers)}
	s.more.L = &s.mu
	return s
}

func (s *stack[S]) push(tasks ...task[S]) {
	if len(tasks) == 0 {
		return
	}
	s.mu.Lock()
	s.tasks = append(s.tasks, tasks...)
	s.mu.Unlock()
	for range min(len(tasks), int(s.idle.Load())) {
		s.more.Signal()
	}
}

// pop waits for a task, and reports false once the walk is over.
func (s *stack[S]) pop() (task[S], bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.tasks) == 0 && !s.stopped {
		if s.idle.Add(1) == s.workers {
			return task[S]{}, false
		}
		s.more.Wait()
		s.idle.Add(-1)
	}
	if s.stopped {
		return task[S]{}, false
	}
	last := len(s.tasks) - 1
	next := s.tasks[last]
	s.tasks[last] = task[S]{}
	s.tasks = s.tasks[:last]
	return next, true
}

func (s *stack[S]) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.more.Broadcast()
}

// drain closes what a stopped walk left open.
func (s *stack[S]) drain() {
	for _, t := range s.tasks {
		if t.handle != nil {
			t.handle.Close()
		}
	}
}
