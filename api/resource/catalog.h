// api/resource/catalog.h: the kinds that are served: those built in, and those whose definitions
// are in the Kv. A thread follows the definitions, whoever changes them.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "api/kv/kv.h"
#include "api/resource/kind.h"

namespace keelson::resource {

// A kind, and the state of its definition as last seen. A write must be guarded by `revision`.
struct Served {
  KindPtr kind;
  Revision revision = {};  // zero if built in
  bool terminating = false;
  std::stop_token retired = {};  // stops once `kind` has been replaced or removed
};

// Callable from any thread. The Kv must outlive it.
class Catalog {
 public:
  [[nodiscard]] static Reply<std::unique_ptr<Catalog>> open(Kv& kv, std::vector<Json> builtin);

  // From memory.
  [[nodiscard]] std::optional<Served> known(const Type& type) const;
  // These may read the Kv: find() before it says that there is no such kind, the others always.
  [[nodiscard]] Reply<Served> find(const Type& type);
  [[nodiscard]] Reply<Served> find_latest(const Type& type);
  [[nodiscard]] Reply<std::vector<KindPtr>> all();
  [[nodiscard]] Reply<> refresh();

  // Refuses a definition that takes a name from another kind of its group.
  [[nodiscard]] Reply<> check_names(const Json& definition) const;

 private:
  struct Definition {
    Revision revision;
    bool terminating = false;
    std::uint64_t identity = 0;  // a hash of its uid and spec
    std::vector<KindPtr> kinds = {};
    std::stop_source retirement = {};
  };

  explicit Catalog(Kv& kv) : kv_(kv) {}

  [[nodiscard]] Reply<> add_builtin(Json definition);
  [[nodiscard]] Definition load(const Entry& entry) const;
  void publish();
  void follow(const std::stop_token& stop);
  [[nodiscard]] Reply<> follow_until_failure(const std::stop_token& stop);

  Kv& kv_;
  std::vector<KindPtr> builtin_;

  std::mutex refresh_mutex_;                  // held for a whole refresh; guards the next member
  std::map<std::string, Definition> stored_;  // by key

  mutable std::mutex served_mutex_;
  std::map<Type, Served> served_;

  std::mutex wake_mutex_;
  std::condition_variable_any wake_;
  bool woken_ = false;
  std::jthread follower_;
};

}  // namespace keelson::resource
