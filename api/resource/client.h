// api/resource/client.h: the resource API, as controllers and tools use it. Registry::client()
// gives one in process, and another speaks HTTPS; code that uses it cannot tell them apart.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "api/resource/kind_info.h"
#include "api/resource/object.h"
#include "api/resource/status.h"
#include "api/resource/write.h"

namespace keelson::resource {

// Which objects of a kind.
struct Selection {
  std::string ns = {};      // empty: all namespaces
  std::string labels = {};  // "app=web,tier in (a,b)"
  std::string fields = {};  // "metadata.name=web"
};

struct ListOptions {
  std::size_t limit = 0;            // 0: everything, in one page
  std::string continue_token = {};  // from the page before; all pages show one revision
  Revision version = {};            // 0: the latest state; else one at least this new
  bool exact = false;               // the state at exactly `version`
  // Only `metadata` is sure to be there, and not its managedFields. In process it is far cheaper.
  bool metadata_only = false;
};

struct List {
  std::vector<Json> items = {};  // ordered by "namespace/name"
  Revision version = {};         // watch from here to miss nothing
  std::string continue_token = {};
};

enum class EventType { added, modified, deleted, bookmark };

// An object that enters the selection is `added`; one that leaves it is `deleted`. A deleted object
// comes in its last state, with the version of the deletion.
struct Event {
  EventType type = EventType::bookmark;
  Json object = {};  // of a bookmark: only apiVersion, kind and metadata
  // The object's. The events of one commit share it, so resume from Watch::progress() instead.
  Revision version = {};
};

struct WatchOptions {
  // Deliver changes after this version. 0: first `added` for each object that there is, then a
  // bookmark, then changes.
  Revision after = {};
  // Called when next() may have something new, for callers that serve many watches from one thread.
  // It runs on any thread, must be quick, and must not call the watch or the client. It is never
  // called once the watch is destroyed. Call next() until it gives nothing, then wait for this.
  std::function<void()> on_ready = {};
  bool metadata_only = false;  // as for a list
  // If false, `metadata.managedFields` may be left out, which in process saves parsing it.
  bool needs_managed_fields = true;
};

// A stream of events in order, with no gap or repeat. One thread at a time calls next(); any may
// call cancel(). A watch that is not read holds bounded memory and slows no writer.
class Watch {
 public:
  virtual ~Watch() = default;

  // Waits up to `patience` for events; none means that the time ran out. Bookmarks come now and
  // then. A failure ends the watch. After `expired`, list again; after any other (the connection
  // broke, the kind's definition changed, cancel()), a new watch may resume from progress().
  [[nodiscard]] virtual Reply<std::vector<Event>> next(std::chrono::milliseconds patience) = 0;
  // Every change up to this version has been returned by next(). In process, a next() that gives
  // nothing brings it up to the latest commit; over a network, it gets there within a second or so.
  [[nodiscard]] virtual Revision progress() const = 0;
  virtual void cancel() = 0;
};

// Callable from any thread. Reads see every write that has been acknowledged.
class Client {
 public:
  // Gets one Written for each write, in order.
  using Done = std::function<void(Reply<std::vector<Written>>)>;

  virtual ~Client() = default;

  // Every served version of every kind. In process, a kind that serves none shows its stored one.
  [[nodiscard]] virtual Reply<std::vector<KindInfo>> discover() = 0;

  // An absent object is a `not_found` failure.
  [[nodiscard]] virtual Reply<Json> get(const Ref& ref, Subresource part = Subresource::none) = 0;
  [[nodiscard]] virtual Reply<List> list(const Type& type, const Selection& selection = {},
                                         const ListOptions& options = {}) = 0;
  // The watch must not outlive the client.
  [[nodiscard]] virtual Reply<std::unique_ptr<Watch>> watch(const Type& type,
                                                            const Selection& selection = {},
                                                            WatchOptions options = {}) = 0;

  // Returns without waiting for the disk, so that one thread can put hundreds of commits into one
  // sync. Commits in flight together take effect in any order. `done` is called exactly once, on
  // any thread, perhaps before this returns; it must be quick and must not call the client.
  virtual void commit_async(Commit commit, Done done) = 0;

  // The rest wait until the change is durable.
  [[nodiscard]] Reply<std::vector<Written>> commit(Commit commit);
  [[nodiscard]] Reply<Written> write(Write write, bool dry_run = false);

  // Shorthands for write(Write::create(...)) and so on, which return the object as stored.
  [[nodiscard]] Reply<Json> create(const Type& type, Json object);
  [[nodiscard]] Reply<Json> update(const Type& type, Json object);
  [[nodiscard]] Reply<Json> update_status(const Type& type, Json object);
  [[nodiscard]] Reply<Json> apply(const Type& type, Json config, std::string manager,
                                  bool force = false);
  [[nodiscard]] Reply<Json> patch(Ref ref, Json merge_patch, Subresource part = Subresource::none);
  [[nodiscard]] Reply<Json> remove(Ref ref, std::optional<Propagation> propagation = {});

  // Like get(), but an absent object is no failure.
  [[nodiscard]] Reply<std::optional<Json>> find(const Ref& ref);
};

}  // namespace keelson::resource
