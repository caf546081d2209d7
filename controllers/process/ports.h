// controllers/process/ports.h: which ports are free, and which Process was given which.
//
// A program binds its ports some time after it starts, so asking the kernel is not enough: the book
// also remembers what each Process was given. It lives in memory, and is filled again from the
// records of running programs when the server starts.
#pragma once
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "controllers/process/kind.h"
#include "controllers/process/obstacle.h"

namespace keelson::process {

[[nodiscard]] bool includes_number(const std::vector<Port>& ports, const Port& port);

// Callable from any thread.
class PortBook {
 public:
  struct Holder {
    Key key;
    Port port;  // Under the holder's name for it.
  };

  // A Process that is not running keeps others from none of the ports that they ask for by number.
  explicit PortBook(std::function<bool(const Key&)> is_running)
      : is_running_(std::move(is_running)) {}

  // The running Process, other than `key`, that was given this number.
  [[nodiscard]] std::optional<Holder> other_holder(const Key& key, const Port& port) const;

  // Whether `wanted` will be free once the run that has `held` has stopped. Changes nothing.
  [[nodiscard]] Possible<> check(const Key& key, const std::vector<Port>& wanted,
                                 const std::vector<Port>& held) const;

  // Gives each of `wanted` a number, the one that it had in `previous` if it can. Until `settle`,
  // the Process counts as running.
  [[nodiscard]] Possible<std::vector<Port>> reserve(const Key& key, std::vector<Port> wanted,
                                                    const std::vector<Port>& previous);
  void settle(const Key& key);

  // Says what a Process has. With no ports, it is forgotten.
  void record(const Key& key, const std::vector<Port>& ports);

 private:
  using Number = std::pair<Protocol, int>;

  [[nodiscard]] const Holder* find_other_holder(const Key& key, const Port& port) const;
  [[nodiscard]] Possible<> check_one(const Key& key, const Port& port) const;
  [[nodiscard]] Possible<int> pick(const Key& key, Port port,
                                   const std::vector<Port>& chosen) const;
  void assign(const Key& key, const std::vector<Port>& ports);

  const std::function<bool(const Key&)> is_running_;
  mutable std::mutex mutex_;
  std::map<Number, Holder> holders_;
  std::map<Key, std::vector<Port>> given_;
  std::set<Key> starting_;
};

}  // namespace keelson::process
