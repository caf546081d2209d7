#include "controllers/agent/share_watch.h"

#include <absl/strings/str_replace.h>

#include <atomic>
#include <utility>

namespace keelson::agent {
namespace {

Reply<std::optional<Json>> read_at(const ShareReader& reader, const Key& key, Revision revision) {
  const std::string name =
      absl::StrReplaceAll(key.name, {{"\\", "\\\\"}, {",", "\\,"}, {"=", "\\="}});
  KEELSON_LET(found, reader.store.list(type_of(reader.table), {key.ns, "", "metadata.name=" + name},
                                       {.version = revision, .exact = true}));
  // An empty name selects no one object.
  if (key.name.empty() || found.items.empty() || !reader.matcher.matches(found.items.front())) {
    return std::optional<Json>();
  }
  return std::optional<Json>(std::in_place, std::move(found.items.front()));
}

resource::Event farewell(const Assignments::Change& change) {
  Json object;
  object["metadata"] = {{"namespace", change.key.ns},
                        {"name", change.key.name},
                        {"uid", change.uid},
                        {"resourceVersion", std::to_string(change.revision.value)}};
  return {resource::EventType::deleted, std::move(object), change.revision};
}

class ShareWatch final : public resource::Watch {
 public:
  ShareWatch(ShareReader reader, Revision after, std::vector<resource::Event> initial,
             std::function<void()> on_ready)
      : reader_(std::move(reader)),
        progress_(after),
        initial_(std::move(initial)),
        on_ready_(std::move(on_ready)),
        subscription_(
            reader_.assignments.subscribe(reader_.node, reader_.table, [this] { wake(); })) {}

  Reply<std::vector<resource::Event>> next(std::chrono::milliseconds patience) override {
    if (!initial_.empty()) return std::exchange(initial_, {});
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::min<std::chrono::milliseconds>(patience, std::chrono::days(1)),
                      [&] { return woken_; });
    const bool was_woken = std::exchange(woken_, false);
    lock.unlock();
    if (cancelled_)
      return resource::refuse(resource::Reason::unavailable, "the watch was cancelled");
    // With nothing to deliver, it is being asked for its progress.
    if (!was_woken && !std::exchange(has_just_delivered_, false))
      KEELSON_TRY(reader_.assignments.poll());
    KEELSON_LET(events, take_events());
    has_just_delivered_ = !events.empty();
    return std::move(events);
  }

  [[nodiscard]] Revision progress() const override { return progress_; }

  void cancel() override {
    cancelled_ = true;
    wake();
  }

 private:
  Reply<std::vector<resource::Event>> take_events() {
    KEELSON_LET(news, reader_.assignments.changes_after(reader_.node, reader_.table, progress_));
    std::vector<resource::Event> events;
    events.reserve(news.changes.size());
    for (const Assignments::Change& change : news.changes) {
      const bool is_gone = change.type == resource::EventType::deleted;
      // A Secret is no longer shown once no Process here names it, not even as it was.
      if (!is_bound(reader_.table) &&
          !reader_.assignments.has(reader_.node, reader_.table, change.key)) {
        continue;
      }
      KEELSON_LET(object, is_gone ? Reply<std::optional<Json>>()
                                  : read_at(reader_, change.key, change.revision));
      events.push_back(object ? resource::Event{change.type, std::move(*object), change.revision}
                              : farewell(change));
    }
    progress_ = news.through;
    return events;
  }

  void wake() {
    {
      const std::lock_guard lock(mutex_);
      woken_ = true;
    }
    changed_.notify_one();
    if (on_ready_) on_ready_();
  }

  const ShareReader reader_;
  Revision progress_;
  std::vector<resource::Event> initial_;
  bool has_just_delivered_ = false;
  const std::function<void()> on_ready_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = true;
  std::atomic<bool> cancelled_ = false;
  Assignments::Subscription subscription_;  // Last, since it calls wake() until it is destroyed.
};

// A cursor from a lost future must not pass for one of this history.
Reply<> check_cursor(resource::Client& store, Revision after) {
  const auto probe =
      store.list(resource::types::namespaces(), {},
                 {.limit = 1, .version = after, .exact = true, .metadata_only = true});
  if (probe) return {};
  if (probe.error().has_cause(resource::cause_version_too_large)) return resource::expired(after);
  return fail(probe.error());
}

}  // namespace

Reply<resource::List> ShareReader::list() const {
  KEELSON_TRY(assignments.catch_up(table));
  const Assignments::Share share = assignments.share(node, table);
  resource::List list{.version = share.revision};
  for (const Key& key : share.keys) {
    KEELSON_LET(object, read_at(*this, key, share.revision));
    if (object) list.items.push_back(std::move(*object));
  }
  return list;
}

Reply<std::unique_ptr<resource::Watch>> ShareReader::watch(resource::WatchOptions options) const {
  std::vector<resource::Event> initial;
  if (options.after) {
    KEELSON_TRY(check_cursor(store, options.after));
    KEELSON_TRY(assignments.catch_up(table));
  } else {
    KEELSON_LET(present, list());
    options.after = present.version;
    initial.reserve(present.items.size() + 1);
    for (Json& item : present.items) {
      const Revision version = resource::resource_version_of(item);
      initial.push_back({resource::EventType::added, std::move(item), version});
    }
    Json bookmark;
    bookmark["metadata"]["resourceVersion"] = std::to_string(present.version.value);
    initial.push_back({resource::EventType::bookmark, std::move(bookmark), present.version});
  }
  return std::make_unique<ShareWatch>(*this, options.after, std::move(initial),
                                      std::move(options.on_ready));
}

}  // namespace keelson::agent
