// controllers/runtime/setup.h: what a controller declares before it runs: what it reads, what wakes
// it, and its limits.
#pragma once
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/resource/client.h"
#include "controllers/runtime/kind.h"

namespace keelson::controllers {

// Asks for passes. Callable from any thread at any time; after the runtime has gone it does
// nothing.
class Waker {
 public:
  class Target {
   public:
    virtual ~Target() = default;
    virtual void wake(const Key* key) = 0;  // Null: all.
  };

  Waker() = default;
  explicit Waker(std::shared_ptr<Target> target) : target_(std::move(target)) {}
  void wake(const Key& key) const;
  void wake_all() const;

 private:
  std::shared_ptr<Target> target_;
};

// One change to an input. `before` is null if the cache did not hold it, `after` if it is gone.
struct Change {
  ObjectPtr before;
  ObjectPtr after;
};

// How a trigger answers a change.
class Wakeups {
 public:
  virtual ~Wakeups() = default;
  // Each wakes only objects that the controller reconciles.
  virtual void wake(const Key& key) = 0;
  virtual void wake_owners_of(const Object& dependent) = 0;
  virtual void wake_indexed(std::string_view index, std::string_view value) = 0;
};

// A kind that a controller reads. Its functions run on any thread, and must be quick and pure.
struct Input {
  using Indexer = std::function<std::vector<std::string>(const Object&)>;

  // Caches nothing: `get` asks the server, and changes still wake. For kinds such as Secret, of
  // which a controller needs few.
  Input& uncached();

  KindPtr kind;                  // Null: every kind that is served, now or later.
  const Shape* shape = nullptr;  // If it has a struct.
  resource::Selection selection;
  std::function<bool(const Metadata&)> keep;  // Which objects to cache. Empty: all.
  bool metadata_only = false;                 // The content may then be missing.
  bool is_uncached = false;
  bool wakes_owners = false;
  bool wakes_readers = false;
  std::function<void(const Change&, Wakeups&)> trigger;
  std::map<std::string, Indexer> indexes;
};

class Setup {
 public:
  explicit Setup(Waker waker) : waker_(std::move(waker)) {}

  // The controller's own kind. Narrow it with `selection`.
  [[nodiscard]] Input& subject() { return inputs.front(); }
  // A change to an object of kind K wakes its owner.
  template <typename K>
  Input& owns() {
    Input& owned = input<K>();
    owned.wakes_owners = true;
    return owned;
  }
  // A change wakes the objects whose last `measure` got, listed or searched for what changed.
  template <typename K>
  Input& reads() {
    Input& read = input<K>();
    read.wakes_readers = true;
    return read;
  }
  // A change wakes the objects that `related` names, for the old state and for the new.
  template <typename K>
  Input& watches(std::function<std::vector<Key>(const Resource<K>&)> related) {
    return watches(input<K>(), typed<K>(std::move(related)));
  }
  // Makes `Context::find<K>(name, value)` give the objects for which `values` includes `value`.
  template <typename K>
  void index(const std::string& name,
             std::function<std::vector<std::string>(const Resource<K>&)> values) {
    reads<K>().indexes[name] = typed<K>(std::move(values));
  }
  // Has the control plane serve a kind that the controller writes and never reads.
  template <typename K>
  void defines() {
    shapes.push_back(&shape_of<K>());
  }
  // For events in the outside world.
  [[nodiscard]] Waker waker() const { return waker_; }

  // Stored before the first step for an object, which then stays until a plan calls `release`. An
  // object that is being deleted gets passes only while it has this finalizer.
  std::string finalizer;
  int workers = 2;  // Threads for `measure` and `actuate`, started when needed.
  // A pass that waits for the disk needs no thread, so many share each sync. With 1, each pass sees
  // the writes of all passes before it, as a scheduler must.
  int max_passes = 1024;
  // For each call of `measure`, `actuate` or `survey`.
  std::chrono::microseconds deadline = std::chrono::minutes(1);
  // A failed pass is tried again after a delay that doubles between these.
  std::chrono::microseconds min_backoff = std::chrono::milliseconds(5);
  std::chrono::microseconds max_backoff = std::chrono::minutes(1);
  // How often to reconcile everything and sweep, to notice drift that wakes nobody. Zero: never.
  std::chrono::microseconds resync{};
  // For controllers that do the API's own bookkeeping: they get passes in inert namespaces, and for
  // every object that is being deleted.
  bool housekeeping = false;

  std::deque<Input> inputs{1};       // The first is the subject.
  std::vector<const Shape*> shapes;  // The kinds to serve, unless foreign.

  // The one input for kind K.
  template <typename K>
  Input& input() {
    return input(shape_of<K>());
  }
  Input& input(const Shape& shape);

 private:
  static Input& watches(Input& input, std::function<std::vector<Key>(const Object&)> related);

  template <typename K, typename T>
  static std::function<T(const Object&)> typed(std::function<T(const Resource<K>&)> function) {
    return [function = std::move(function)](const Object& object) {
      const auto resource = decode<K>(object);
      return resource ? function(*resource) : T{};
    };
  }

  Waker waker_;
};

}  // namespace keelson::controllers
