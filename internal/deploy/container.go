package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/ocistore"
)

// The names hold all the state. While a standby exists, it is the last good
// version, and the container with the real name is unproven. So a run that finds
// one takes over, whether the run that made it is dead or still waiting.
const (
	standbySuffix  = ".treehaul-standby"
	previousSuffix = ".treehaul-previous"
)

// containerTarget is one named container in Docker or podman.
type containerTarget struct {
	*engine
	name   string
	spec   containerSpec
	opts   Options
	client *ocistore.Client
}

func newContainerTarget(kind, name string, opts Options, client *ocistore.Client) (*containerTarget, error) {
	if !regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`).MatchString(name) || strings.Contains(name, ".treehaul-") {
		return nil, fault.Refusef("%q is no container's name; write %s:NAME, with letters, digits, _ . and -", name, kind)
	}
	spec, err := specOf(opts)
	if err != nil {
		return nil, fault.Refuse(err)
	}
	spec.StopTimeout = int(opts.StopTimeout.Seconds())
	engine, err := newEngine(kind, opts.Engine)
	return &containerTarget{engine, name, spec, opts, client}, err
}

func (t *containerTarget) String() string { return t.kind + ":" + t.name }
func (t *containerTarget) close()         { t.http.CloseIdleConnections() }

func (t *containerTarget) check(ctx context.Context, _ string) error {
	_, _, err := t.survey(ctx)
	return err
}

// survey returns the container with the name and the standby. Either may be nil.
func (t *containerTarget) survey(ctx context.Context) (current, standby *container, err error) {
	if current, err = t.inspect(ctx, t.name); err != nil {
		return nil, nil, err
	}
	if current != nil && current.Config.Labels[nameLabel] != t.name && !t.opts.Force {
		return nil, nil, fault.Refusef("treehaul did not create the container %s; add --force to replace it, with all its ports, variables and volumes given again", t.name)
	}
	standby, err = t.inspect(ctx, t.name+standbySuffix)
	return current, standby, err
}

// takeOver drops an unproven container, and returns a swap away from the last good one.
func (t *containerTarget) takeOver(ctx context.Context) (*swap, error) {
	current, standby, err := t.survey(ctx)
	if err != nil {
		return nil, err
	}
	if standby == nil {
		return &swap{containerTarget: t, old: current, restartOld: current != nil && current.State.Running}, nil
	}
	t.opts.Note("taking over from a deployment to " + t.String() + " that has not finished")
	if current != nil {
		if err := t.remove(ctx, current.ID, t.opts.StopTimeout); err != nil {
			return nil, err
		}
	}
	return &swap{containerTarget: t, old: standby, restartOld: true}, t.rename(ctx, standby.ID, t.name)
}

func (t *containerTarget) start(ctx context.Context, image name.Digest) (change, error) {
	login, err := t.client.Login(ctx, image.Context())
	if err != nil {
		return nil, err
	}
	t.opts.OnStep("pulling the image")
	if err := t.pull(ctx, image, login); err != nil {
		return nil, fmt.Errorf("%s cannot pull %s: %w", t.kind, image, err)
	}
	// From here on, an interrupt waits: undo has to know what was done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout+2*t.opts.StopTimeout)
	defer cancel()
	s, err := t.takeOver(ctx)
	if err != nil {
		return nil, err
	}
	spec := t.spec.labelled(t.name, image.String())
	if s.image = spec.Image; s.old != nil && s.old.Config.Labels[specLabel] == spec.Labels[specLabel] {
		return s.resume(ctx)
	}
	if s.old != nil {
		if dropped := spec.drops(s.old); len(dropped) > 0 {
			t.opts.Note("the new container lacks " + strings.Join(dropped, " and ") + " of the old one; each deployment gives all its settings")
		}
	}
	return s, s.replace(ctx, func() (err error) {
		s.id, err = t.create(ctx, t.name, spec)
		return err
	})
}

func (t *containerTarget) startPrevious(ctx context.Context) (change, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout+2*t.opts.StopTimeout)
	defer cancel()
	s, err := t.takeOver(ctx)
	if err != nil {
		return nil, err
	}
	if s.old != nil && !s.old.isNamed(t.name) { // it was the standby
		s.image = s.old.image()
		return s.resume(ctx)
	}
	previous, err := t.inspect(ctx, t.name+previousSuffix)
	if err != nil {
		return nil, err
	}
	if previous == nil {
		return nil, fault.Refusef("%s has no previous version", t)
	}
	s.image, s.borrowed = previous.image(), true
	return s, s.replace(ctx, func() error {
		err := t.rename(ctx, previous.ID, t.name)
		if err == nil {
			s.id = previous.ID
		}
		return err
	})
}

func (c *container) image() string { return cmp.Or(c.Config.Labels[imageLabel], c.Config.Image) }

// swap is a container taking the place of another.
type swap struct {
	*containerTarget
	id, image string
	old       *container // nil if there was none
	// started is the new container just after its start, for telling a restart.
	started *container

	restartOld bool // on failure
	borrowed   bool // the new container is the previous one, which failure must not remove
	resumed    bool // the new container is the old one
	same       bool
}

// resume makes sure that the old container, which is the wanted one, runs.
func (s *swap) resume(ctx context.Context) (change, error) {
	s.id, s.resumed = s.old.ID, true
	if s.same = s.old.State.Running && !s.old.State.Restarting; s.same {
		s.started = s.old
		return s, nil
	}
	return s, s.launch(ctx)
}

// replace stops the old container as late as it can: once the new one exists.
func (s *swap) replace(ctx context.Context, provide func() error) error {
	if s.old != nil {
		if err := s.rename(ctx, s.old.ID, s.name+standbySuffix); err != nil {
			return err
		}
	}
	if err := provide(); err != nil {
		return err
	}
	if s.old != nil {
		s.opts.OnStep("stopping the old container")
		if err := s.stop(ctx, s.old.ID, s.opts.StopTimeout); err != nil {
			return err
		}
	}
	return s.launch(ctx)
}

func (s *swap) launch(ctx context.Context) (err error) {
	if err := s.engine.start(ctx, s.id); err != nil {
		return fmt.Errorf("the container cannot start: %w", err)
	}
	s.started, err = s.inspect(ctx, s.id)
	return err
}

func (s *swap) versions() (next, previous string, same bool) {
	if s.old != nil && !s.resumed {
		previous = s.old.image()
	}
	return s.image, previous, s.same
}

func (s *swap) poll(ctx context.Context) (readiness, error) {
	c, err := s.inspect(ctx, s.id)
	switch {
	case err != nil:
		return readiness{waiting: err.Error()}, nil
	case c == nil || s.started == nil || !c.isNamed(s.name):
		return readiness{}, errSuperseded
	case c.State.OOMKilled:
		return readiness{}, errors.New("the container ran out of memory")
	case !c.State.Running || c.State.Restarting:
		return readiness{}, fmt.Errorf("the container exited with status %d", c.State.ExitCode)
	case c.State.StartedAt != s.started.State.StartedAt || !s.same && c.RestartCount > s.started.RestartCount:
		return readiness{}, errors.New("the container exited, and was restarted")
	}
	if test := c.Config.Healthcheck.Test; len(test) == 0 || test[0] == "NONE" {
		return readiness{}, nil
	}
	if c.State.Health.Status == "healthy" {
		return readiness{proven: true}, nil
	}
	s.runHealthCheck(ctx, s.id)
	return readiness{waiting: "the image's health check says " + cmp.Or(c.State.Health.Status, "nothing yet")}, nil
}

func (s *swap) logs(ctx context.Context) string {
	if s.id == "" {
		return ""
	}
	return s.engine.logs(ctx, s.id)
}

func (s *swap) keep(ctx context.Context) error {
	if s.old == nil || s.resumed {
		return nil
	}
	older, err := s.inspect(ctx, s.name+previousSuffix)
	if err == nil && older != nil {
		err = s.remove(ctx, older.ID, s.opts.StopTimeout)
	}
	if err != nil {
		return err
	}
	return ignoreGone(s.rename(ctx, s.old.ID, s.name+previousSuffix))
}

func (s *swap) undo(ctx context.Context) error {
	if s.resumed {
		return errNoUndo
	}
	holder, err := s.inspect(ctx, s.name)
	switch {
	case err != nil:
		return err
	case s.id != "" && (holder == nil || holder.ID != s.id), s.id == "" && holder != nil && (s.old == nil || holder.ID != s.old.ID):
		return errSuperseded
	case s.id != "" && s.borrowed:
		err = errors.Join(s.stop(ctx, s.id, s.opts.StopTimeout), s.rename(ctx, s.id, s.name+previousSuffix))
	case s.id != "":
		err = s.remove(ctx, s.id, s.opts.StopTimeout)
	}
	if err != nil || s.old == nil {
		return cmp.Or(err, errNoUndo)
	}
	if holder == nil || holder.ID != s.old.ID {
		err = s.rename(ctx, s.old.ID, s.name)
	}
	if err == nil && s.restartOld {
		err = s.engine.start(ctx, s.old.ID)
	}
	return err
}
