// bench/etcd/watch_load.h: many watchers of one prefix, and a writer that feeds them.
#pragma once
#include "bench/support/etcd_load.h"

namespace keelson::bench {

// Puts each key once, and returns the events a second until every watcher has had them all. The
// watchers share ten connections, as in etcd's own benchmark. Throws if one misses or repeats an
// event, or gets a wrong value.
Measured run_watch_load(const std::string& url, const Keys& keys, int watchers);

// One watcher reads the whole history, which must be one put of each key. In events a second.
Measured run_catch_up(const std::string& url, const Keys& keys);
// Runs `work` while watchers wait on keys that nobody writes.
Measured with_idle_watchers(const std::string& url, int watchers,
                            const std::function<Measured()>& work);

}  // namespace keelson::bench
