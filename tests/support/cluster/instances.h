// tests/support/cluster/instances.h: several real `keelson serve` on one store.
#pragma once
#include <deque>

#include "tests/support/plane/plane.h"
#include "tests/support/resource/fixture.h"

namespace keelson::test {

// They are named i0, i1 and so on. The store must outlive them.
class Instances {
 public:
  Instances(const std::string& store_url, size_t count, const std::vector<std::string>& flags = {});
  ~Instances();
  Instances(const Instances&) = delete;
  Instances& operator=(const Instances&) = delete;

  [[nodiscard]] Plane& operator[](size_t index) { return planes_.at(index); }
  // Each needs every instance to be running. The first waits until all are ready, and know of each
  // other and of one leader.
  [[nodiscard]] size_t await_leader();
  // Of them all, starting with `first`.
  [[nodiscard]] std::unique_ptr<resource::Client> client(size_t first = 0);

 private:
  std::deque<Plane> planes_;
};

// The status of a GET, or 0 if there was no answer.
[[nodiscard]] int status_of(const Plane& plane, const std::string& token, const std::string& path);
[[nodiscard]] std::string create_token(const Plane& plane, const std::string& name);
// Leaves the leader's garbage collector something to delete, and waits until it has.
[[nodiscard]] bool reconciles(resource::Client& client,
                              std::chrono::milliseconds limit = std::chrono::seconds(60));

[[nodiscard]] resource::Type process_type();
// Of a Process in the namespace `default`; 0 unless it is ready.
[[nodiscard]] int ready_pid(resource::Client& client, const std::string& name);
// Makes a Process with `more_spec` as one more member of its spec, and waits for its pid.
int start_sleeper(resource::Client& client, const std::string& name, const std::string& more_spec);

}  // namespace keelson::test
