#include "api/resource/registry.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "api/resource/codec.h"
#include "api/resource/engine.h"
#include "api/resource/scale.h"
#include "api/schema/json_text.h"

namespace keelson::resource {
namespace {

Shape local_shape(bool metadata_only) {
  return metadata_only ? Shape::brief_metadata : Shape::object;
}

tl::unexpected<Status> damaged_object() {
  return refuse(Reason::internal, "a stored object is damaged");
}

class LocalWatch final : public Watch {
 public:
  explicit LocalWatch(std::function<void()> on_ready) : on_ready_(std::move(on_ready)) {}

  Reply<> start(Engine& engine, const Caller& caller, Served served, const Selection& selection,
                const WatchOptions& options) {
    KEELSON_LET(stream, engine.watch(caller, std::move(served), selection,
                                     {.shape = local_shape(options.metadata_only),
                                      .version = options.after,
                                      .initial_events = !options.after,
                                      .mark_end_of_initial_events = true,
                                      .wake = [this] { wake(); }}));
    stream_ = std::move(stream);
    reading_.skips_managed_fields = !options.needs_managed_fields;
    return {};
  }

  Reply<std::vector<Event>> next(std::chrono::milliseconds patience) override {
    // Far enough to mean for ever, and near enough not to overflow.
    constexpr std::chrono::milliseconds longest_wait = std::chrono::years(100);
    const auto deadline = Steady::now() + std::min(patience, longest_wait);
    std::vector<Event> events;
    bool damaged = false;
    const auto collect = [&](EventType type, std::string_view text, Revision version) {
      events.push_back({type, schema::parse_text(text, reading_), version});
      damaged |= events.back().object.is_discarded();
    };
    while (events.empty()) {
      if (cancelled_) return fail(Error{Code::cancelled, "the watch was cancelled", {}});
      KEELSON_LET(more, stream_->poll(collect));
      if (more || !events.empty() || wait_until(deadline)) continue;
      if (Steady::now() >= next_bookmark_) {
        next_bookmark_ = Steady::now() + bookmark_interval;
        stream_->bookmark(collect);
      }
      break;
    }
    if (damaged) return damaged_object();
    return events;
  }

  [[nodiscard]] Revision progress() const override { return stream_->progress(); }

  void cancel() override {
    cancelled_ = true;
    wake();
  }

 private:
  using Steady = std::chrono::steady_clock;
  static constexpr std::chrono::minutes bookmark_interval{1};

  void wake() {
    {
      const std::lock_guard lock(mutex_);
      woken_ = true;
    }
    changed_.notify_one();
    if (on_ready_) on_ready_();
  }

  bool wait_until(Steady::time_point deadline) {
    std::unique_lock lock(mutex_);
    if (Steady::now() < deadline) changed_.wait_until(lock, deadline, [this] { return woken_; });
    return std::exchange(woken_, false);
  }

  std::function<void()> on_ready_;
  schema::TextOptions reading_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  std::atomic<bool> cancelled_ = false;
  Steady::time_point next_bookmark_ = Steady::now() + bookmark_interval;
  std::unique_ptr<Stream> stream_;  // Last, since it calls wake() until it is destroyed.
};

class LocalClient final : public Client {
 public:
  LocalClient(Engine& engine, Caller caller) : engine_(engine), caller_(std::move(caller)) {}

  Reply<std::vector<KindInfo>> discover() override {
    KEELSON_LET(kinds, engine_.catalog().all());
    return infos_of(kinds);
  }

  Reply<Json> get(const Ref& ref, Subresource part) override {
    KEELSON_LET(served, engine_.catalog().find(ref.type));
    const Kind& kind = *served.kind;
    KEELSON_LET(entry, engine_.get(caller_, kind, ref, part));
    KEELSON_LET(object, decode_stored(kind, entry.value, entry.mod_revision));
    return {tl::in_place, part == Subresource::scale ? scale_of(kind, object) : std::move(object)};
  }

  Reply<List> list(const Type& type, const Selection& selection,
                   const ListOptions& options) override {
    KEELSON_LET(served, engine_.catalog().find(type));
    KEELSON_LET(scan, engine_.list(caller_, served.kind, selection, options));
    const Renderer render{*served.kind, local_shape(options.metadata_only), {}};
    List list;
    std::string text;
    while (!scan.done()) {
      KEELSON_LET(entries, scan.next());
      for (const Entry& entry : entries) {
        text.clear();
        KEELSON_TRY(render.item(entry.value, entry.mod_revision, text));
        list.items.push_back(schema::parse_text(text));
        if (list.items.back().is_discarded()) return damaged_object();
      }
    }
    list.version = scan.meta().version;
    list.continue_token = scan.meta().continue_token;
    return list;
  }

  Reply<std::unique_ptr<Watch>> watch(const Type& type, const Selection& selection,
                                      WatchOptions options) override {
    KEELSON_LET(served, engine_.catalog().find(type));
    auto watch = std::make_unique<LocalWatch>(options.on_ready);
    KEELSON_TRY(watch->start(engine_, caller_, std::move(served), selection, options));
    return watch;
  }

  void commit_async(Commit commit, Done done) override {
    engine_.commit(caller_, std::move(commit), Wanted::json,
                   [done = std::move(done)](Reply<std::vector<Change>> changes) {
                     done(to_written(std::move(changes)));
                   });
  }

 private:
  Engine& engine_;
  Caller caller_;
};

}  // namespace

Registry::Registry(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

Registry::~Registry() = default;

Result<std::unique_ptr<Registry>> Registry::open(Kv& kv, RegistryOptions options) {
  KEELSON_LET(catalog, Catalog::open(kv, std::exchange(options.builtin_definitions, {})));
  std::unique_ptr<Registry> registry(
      new Registry(std::make_unique<Engine>(kv, std::move(catalog), std::move(options))));
  const Reply<Json> created =
      registry->client()->create(types::namespaces(), {{"metadata", {{"name", "default"}}}});
  if (!created && created.error().reason != Reason::already_exists) return fail(created.error());
  return registry;
}

std::unique_ptr<Client> Registry::client(Caller caller) {
  return std::make_unique<LocalClient>(*engine_, std::move(caller));
}

}  // namespace keelson::resource
