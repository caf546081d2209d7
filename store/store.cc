#include "store/store.h"

#include "store/evaluate.h"
#include "store/identity.h"
#include "store/janitor.h"
#include "store/recover.h"
#include "store/saved_index.h"

namespace keelson {
namespace store {
namespace {

auto staging(Txn txn) {
  return [txn = std::move(txn)](Batch& batch) mutable { return evaluate(txn, batch); };
}

class DurableStore final : public Store {
 public:
  DurableStore(StoreOptions options, std::unique_ptr<FileLock> lock, std::unique_ptr<State> state)
      : options_(std::move(options)),
        lock_(std::move(lock)),
        state_(std::move(state)),
        committer_(*state_, options_) {}

  ~DurableStore() override {
    if (!queue_) return;
    janitor_.reset();
    queue_->close();
    committer_.stop();
  }

  Result<> start(Time opened_at, Revision saved_index, uint64_t saved_changes) {
    if (!saved_index) KEELSON_TRY(discard_saved_index(options_.files, path()));
    KEELSON_TRY(committer_.start(opened_at));
    queue_.emplace(committer_, options_.max_queued_writes, options_.max_queued_bytes);
    janitor_.emplace(*state_, options_, committer_, *queue_, saved_index, saved_changes);
    return {};
  }

  [[nodiscard]] Result<std::optional<Entry>> get(std::string_view key) const override {
    const Reader reader = state_->reader();
    return reader.get(key, reader.head);
  }

  [[nodiscard]] Result<RangeOutcome> range(const Range& range) const override {
    return state_->reader().range(range);
  }

  Result<Outcome> commit(Txn txn) override {
    KEELSON_TRY(check_txn(txn));
    if (is_read_only(txn)) return evaluate(txn, state_->reader());
    const size_t bytes = carried_bytes(txn);
    return queue_->run<Outcome>(bytes, staging(std::move(txn)));
  }

  void commit(Txn txn, Done<Outcome> done) override {
    if (auto checked = check_txn(txn); !checked) return done(fail(std::move(checked.error())));
    if (is_read_only(txn)) return done(evaluate(txn, state_->reader()));
    const size_t bytes = carried_bytes(txn);
    queue_->submit<Outcome>(bytes, staging(std::move(txn)), std::move(done));
  }

  Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) override {
    return queue_->run<Lease>(0, [=](Batch& batch) { return batch.grant(id, ttl); });
  }
  void grant(LeaseId id, std::chrono::seconds ttl, Done<Lease> done) override {
    queue_->submit<Lease>(0, [=](Batch& batch) { return batch.grant(id, ttl); }, std::move(done));
  }

  Result<Revision> revoke(LeaseId id) override {
    return queue_->run<Revision>(0, [id](Batch& batch) { return batch.revoke(id); });
  }
  void revoke(LeaseId id, Done<Revision> done) override {
    queue_->submit<Revision>(0, [id](Batch& batch) { return batch.revoke(id); }, std::move(done));
  }

  Result<Lease> renew(LeaseId id) override {
    if (auto renewed = renew_in_memory(id)) return std::move(*renewed);
    return queue_->run<Lease>(0, [id](Batch& batch) { return batch.renew(id); });
  }
  void renew(LeaseId id, Done<Lease> done) override {
    if (auto renewed = renew_in_memory(id)) return done(std::move(*renewed));
    queue_->submit<Lease>(0, [id](Batch& batch) { return batch.renew(id); }, std::move(done));
  }

  [[nodiscard]] Result<Lease> lease(LeaseId id, bool with_keys) const override {
    const std::lock_guard lock(state_->mutex);
    return state_->leases.describe(id, state_->lease_now(), with_keys);
  }

  [[nodiscard]] std::vector<Lease> leases() const override {
    const std::lock_guard lock(state_->mutex);
    return state_->leases.describe_all(state_->lease_now());
  }

  Result<> compact(Revision revision) override {
    KEELSON_TRY(queue_->run<void>(0, [=](Batch& batch) { return batch.compact(revision); }));
    janitor_->wake();
    return {};
  }

  Result<> reclaim() override { return janitor_->reclaim(); }

  [[nodiscard]] Settings settings(std::string_view prefix) const override {
    const std::lock_guard lock(state_->mutex);
    const auto first = state_->settings.lower_bound(std::string(prefix));
    return {first, std::find_if(first, state_->settings.end(), [&](const auto& setting) {
              return !setting.first.starts_with(prefix);
            })};
  }

  Result<Outcome> change_settings(SettingChanges changes, Txn txn) override {
    KEELSON_TRY(check_txn(txn));
    return queue_->run<Outcome>(carried_bytes(txn), [&](Batch& batch) {
      auto outcome = evaluate(txn, batch);
      if (outcome && outcome->succeeded) batch.change_settings(std::move(changes));
      return outcome;
    });
  }

  [[nodiscard]] Result<Changes> changes(Revision from, const KeyRange& keys, size_t max_bytes,
                                        Revision up_to) const override {
    return state_->reader().changes(from, keys, max_bytes, up_to);
  }

  [[nodiscard]] Result<std::optional<Entry>> previous(const Event& event) const override {
    const Reader reader = state_->reader();
    const Revision before = event.entry.mod_revision.previous();
    if (event.entry.version == 1 || before < reader.epoch->timeline.floor()) return std::nullopt;
    return reader.get(event.entry.key, before);
  }

  [[nodiscard]] Result<Revision> revision_at(Time time) const override {
    return state_->reader().revision_at(time);
  }

  [[nodiscard]] Result<std::unique_ptr<View>> view(Revision revision) const override {
    return state_->view(revision);
  }

  std::unique_ptr<Subscription> subscribe(Listener listener) override {
    return committer_.subscribe(std::move(listener));
  }

  void outrun(Revision cursor, Done<> done) override {
    const auto stage = [this, cursor](Batch& batch) {
      committer_.outrun(batch, cursor);
      return Result<>();
    };
    queue_->submit<void>(0, stage, std::move(done));
  }

  Result<> start_run_above(Revision known) override {
    return queue_->run<void>(
        0, [&](Batch& batch) { return committer_.start_run_above(batch, known); });
  }

  [[nodiscard]] Revision head() const override { return state_->head; }
  [[nodiscard]] Revision floor() const override { return state_->floor; }
  [[nodiscard]] Revision term() const override { return state_->term; }
  [[nodiscard]] const StoreOptions& options() const override { return options_; }

  [[nodiscard]] std::vector<Run> runs() const override {
    const Reader reader = state_->reader();
    return reader.epoch->timeline.runs(reader.head);
  }

  [[nodiscard]] StoreStatus status() const override {
    std::unique_lock lock(state_->mutex);
    StoreStatus status = state_->counters;
    status.store_id = state_->store_id;
    status.head = head();
    status.floor = floor();
    status.term = term();
    status.leases = static_cast<int64_t>(state_->leases.size());
    const auto database = state_->epoch->database;
    lock.unlock();

    const IndexTotals totals = state_->index.totals();
    status.keys = totals.keys;
    status.used_bytes = used_bytes(totals);
    status.history_bytes = history_bytes(totals);
    status.disk_bytes = database->stored_bytes();
    status.queued_writes = queue_->size();
    return status;
  }

 private:
  [[nodiscard]] Path path() const { return store_path(options_.directory); }

  // Empty if the renewal has to be written.
  std::optional<Result<Lease>> renew_in_memory(LeaseId id) {
    const std::lock_guard lock(state_->mutex);
    const auto terms = state_->leases.renew(id, state_->lease_now());
    if (!terms) return fail(terms.error());
    if (terms->deadline_is_saved()) return std::nullopt;
    return Lease{id, terms->ttl, terms->ttl};
  }

  const StoreOptions options_;
  std::unique_ptr<FileLock> lock_;
  std::unique_ptr<State> state_;
  Committer committer_;
  std::optional<CommitQueue> queue_;
  std::optional<Janitor> janitor_;
};

// Builds an empty store aside and renames it, so that half a store is never mistaken for damage.
Result<> create_store(const StoreOptions& options) {
  const Files& files = options.files;
  const Path path = store_path(options.directory);
  const Path aside = path.string() + ".creating";
  KEELSON_TRY(files.remove_all(aside));
  KEELSON_TRY(Database::open({files, database_path(aside), DatabaseOptions::Mode::create}));
  KEELSON_TRY(create_head_mark(files, aside, {}));
  KEELSON_TRY(write_identity(files, aside, draw_id()));
  return files.rename(aside, path);
}

bool holds_store(const Files& files, const Path& path) {
  const auto names = files.list(path);
  return names ? !names->empty() : names.error().code != Code::not_found;
}

// A second, empty store inside the real one would look like the loss of all data.
Result<> refuse_stores_own_directory(const Files& files, const Path& directory) {
  if (!files.exists(directory / "FORMAT")) return {};
  std::error_code ignored;
  return fail(
      Code::invalid_argument,
      "{} is a store's own folder, as it holds FORMAT; the data directory is its parent, {}",
      directory.string(), weakly_canonical(directory, ignored).parent_path().string());
}

}  // namespace
}  // namespace store

Path store_path(const Path& directory) { return directory / "store"; }

Result<std::unique_ptr<FileLock>> lock_directory(const Files& files, const Path& directory) {
  auto lock = files.lock(directory / "lock");
  if (lock || lock.error().code != Code::in_use) return lock;
  return fail(Code::in_use, "{} is in use by another Keelson: stop it, or choose another directory",
              directory.string());
}

Result<std::unique_ptr<Store>> open_store(StoreOptions options) {
  if (options.directory.empty()) return fail(Code::invalid_argument, "no data directory was given");
  options.directory = std::filesystem::absolute(options.directory);
  const Files files = options.files;
  const Path path = store_path(options.directory);
  KEELSON_TRY(store::refuse_stores_own_directory(files, options.directory));
  if (!options.create_if_missing && !store::holds_store(files, path)) {
    return fail(Code::not_found, "there is no store in {}", options.directory.string());
  }
  KEELSON_TRY(files.make_directories(options.directory));
  KEELSON_LET(lock, lock_directory(files, options.directory));
  const Time opened_at = options.clock->now();
  if (!store::holds_store(files, path)) KEELSON_TRY(store::create_store(options));
  // Whoever put the store here may have died before the name was durable.
  KEELSON_TRY(files.sync_directory(options.directory));

  const auto reading = store::database_options(options, store::DatabaseOptions::Mode::read);
  KEELSON_LET(recovered,
              store::explain_damage(store::recover({path, reading, options.clock}), path));
  auto opened = std::make_unique<store::DurableStore>(std::move(options), std::move(lock),
                                                      std::move(recovered.state));
  KEELSON_TRY(opened->start(opened_at, recovered.saved_index, recovered.saved_changes));
  return opened;
}

}  // namespace keelson
