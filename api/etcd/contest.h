// api/etcd/contest.h: waiting in line under a prefix, which is what both a lock and an election
// are.
//
// Each contender holds the key NAME/LEASE, and the oldest key wins. The Go client's own recipes use
// the same keys, so they exclude these callers too.
#pragma once
#include "api/etcd/method.h"

namespace keelson::etcd {

struct Contender {
  std::string name;
  LeaseId lease;  // Zero gets a new lease of one minute.
  std::string value;
};

// Called with the contender's own entry, and the revision at which it came first.
using Won = std::function<void(Call& call, const Entry& entry, Revision revision)>;

// If the client leaves before it has won, its key is removed. An error answers the call.
void contend(Call call, Contender contender, Won won);

[[nodiscard]] KeyRange contest_keys(const std::string& name);
// Reads the winner, if there is one.
[[nodiscard]] Range first_in_line(const std::string& name);
// Holds while the key that was created at `created` is still there.
[[nodiscard]] Compare was_created_at(std::string key, Revision created);

}  // namespace keelson::etcd
