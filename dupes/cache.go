package dupes

import "github.com/treehaul/treehaul/internal/digest"

// blake3Fact names a file's own digest in a cache.
const blake3Fact = ""

// caches hold what is known of the files below one root.
type caches struct {
	resolved string
	own      *digest.Cache
	// synced is only read: a search asks about too few files to tell what is stale in it.
	synced *digest.Cache
}

func (s *search) openCaches(r *root) {
	if s.opts.CacheDir == "" {
		return
	}
	for _, c := range s.caches {
		if c.resolved == r.resolved {
			r.caches = c
			return
		}
	}
	r.caches = &caches{resolved: r.resolved, own: digest.OpenCache(s.opts.CacheDir, s.opts.Rehash, "dupes", r.resolved)}
	if !s.opts.Rehash {
		r.caches.synced = digest.OpenRootCache(s.opts.CacheDir, false, r.given)
	}
	s.caches = append(s.caches, r.caches)
}

// saveCaches forgets the facts that nothing asked for only after a search that left nothing out.
func (s *search) saveCaches(finished bool) {
	o := &s.opts
	whole := finished && !s.covering && o.MinSize <= 1 && o.MaxSize == nil && len(o.Filter.Include)+len(o.Filter.Exclude)+len(o.Ignore) == 0
	for _, c := range s.caches {
		c.own.Save(whole)
	}
}

func (s *search) recall(f *file, fact string) (digest.Sum, bool) {
	c := f.dir.root.caches
	if c == nil || !s.devices[f.id.Dev].Tracked {
		return digest.Sum{}, false
	}
	key := digest.KeyOf(fact, f.info())
	if sum, ok := c.own.Lookup(key); ok {
		return sum, true
	}
	return c.synced.Lookup(key)
}

// mayRemember is asked before a file is read.
func (s *search) mayRemember(f *file) bool {
	return f.dir.root.caches != nil && s.devices[f.id.Dev].Settled(f.info())
}

func remember(f *file, fact string, sum digest.Sum) {
	f.dir.root.caches.own.Add(digest.KeyOf(fact, f.info()), sum)
}
