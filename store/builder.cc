#include "store/builder.h"

#include <algorithm>
#include <future>
#include <map>

#include "store/identity.h"
#include "store/recover.h"
#include "store/saved_index.h"

namespace keelson {
namespace store {
namespace {

// Fills an index on a second thread. Each batch is sorted first, since inserting in no order misses
// the cache at every level of the tree.
class IndexLoader {
 public:
  explicit IndexLoader(Index& index) : index_(index) {}

  Result<> add(const Record& record) {
    batch_.items.push_back({batch_.keys.size(),
                            record.key.size(),
                            version_of(record),
                            {record.create_revision, record.version, record.lease}});
    batch_.keys += record.key;
    return batch_.items.size() < batch_keys && batch_.keys.size() < batch_bytes ? Result<>()
                                                                                : send();
  }

  // Waits for the batch before, and starts on this one.
  Result<> send() {
    KEELSON_TRY(wait());
    loading_ = std::async(std::launch::async, &IndexLoader::load, this, std::exchange(batch_, {}));
    return {};
  }

  Result<> wait() { return loading_.valid() ? loading_.get() : Result<>(); }

 private:
  static constexpr size_t batch_keys = size_t{1} << 16;
  static constexpr size_t batch_bytes = size_t{16} << 20;

  struct Item {
    size_t key_offset = 0;
    size_t key_bytes = 0;
    Version version;
    KeyState state;
  };
  struct Batch {
    std::string keys;
    std::vector<Item> items;
  };

  Result<> load(Batch batch) {
    const auto key_of = [&](const Item& item) {
      return std::string_view(batch.keys.data() + item.key_offset, item.key_bytes);
    };
    std::ranges::sort(batch.items, {}, key_of);
    for (const Item& item : batch.items) {
      const auto state = [&](const KeyState&) { return item.state; };
      if (index_.add(key_of(item), item.version, state).version != 0) {
        return fail(Code::duplicate_key, "a key was added twice");
      }
    }
    return {};
  }

  Index& index_;
  Batch batch_;
  std::future<Result<>> loading_;
};

class BulkBuilder final : public StoreBuilder {
 public:
  BulkBuilder(BuildOptions options, std::shared_ptr<Database> database)
      : options_(std::move(options)),
        database_(std::move(database)),
        time_(options_.clock->now()),
        last_(start_above(options_.above, time_, draw_id())) {}

  Result<> add(const Entry& entry) override {
    if (entry.key.empty() || entry.key.size() > max_key_bytes || entry.version < 1 ||
        entry.value.size() > max_txn_bytes) {
      return fail(Code::invalid_argument, "an entry has no key, no version, or is too large");
    }
    last_ = last_.next();
    Record record = record_of(entry, {last_}, time_);
    record.ends_revision = true;
    if (entry.create_revision.value < 1 || entry.create_revision > last_) {
      return fail(Code::invalid_argument,
                  "an entry was created at revision {}, outside the history",
                  entry.create_revision);
    }
    KEELSON_TRY(loader_.add(record));
    if (entry.lease) leases_.try_emplace(entry.lease, min_lease_ttl);
    return database_->load(record);
  }

  void add_lease(LeaseId id, std::chrono::seconds ttl) override {
    if (id) leases_[id] = std::clamp(ttl, min_lease_ttl, max_lease_ttl);
  }

  void add_setting(std::string name, std::string value) override {
    writes_.put(table_key(Table::settings, name), value);
  }

  Result<Revision> finish() override {
    KEELSON_TRY(loader_.send());
    KEELSON_TRY(database_->finish_load());
    KEELSON_TRY(loader_.wait());
    // History starts with an empty revision, so that no watcher is told of the keys as changes.
    // Keys may have come faster than the clock ticks, and a run must not start just ahead of it.
    const Time now = options_.clock->now();
    const Revision head = start_above(last_, now, draw_id());
    writes_.put(RunStart{head, last_, now});
    writes_.put(table_key(Table::floor), encode_numbers({head.value}));
    for (const auto& [id, ttl] : leases_) {
      writes_.put(table_key(Table::leases, id.value), LeaseTerms{ttl, ttl, false}.encode());
    }
    KEELSON_TRY(database_->write(writes_));
    const Mark mark{database_->sequence(), head};
    database_.reset();

    const Files& files = options_.files;
    KEELSON_TRY(save_index(files, options_.path, {.index = &index_, .head = head}));
    KEELSON_TRY(create_head_mark(files, options_.path, mark));
    const uint64_t store_id = options_.store_id != 0 ? options_.store_id : draw_id();
    KEELSON_TRY(write_identity(files, options_.path, store_id));
    return head;
  }

 private:
  BuildOptions options_;
  std::shared_ptr<Database> database_;
  Time time_;
  Revision last_;
  Index index_;
  IndexLoader loader_{index_};
  Writes writes_;
  std::map<LeaseId, std::chrono::seconds> leases_;
};

}  // namespace
}  // namespace store

Result<std::unique_ptr<StoreBuilder>> build_store(BuildOptions options) {
  if (options.files.exists(options.path)) {
    return fail(Code::already_exists, "{} exists already", options.path.string());
  }
  if (!store::can_start_above(options.above)) {
    return fail(Code::invalid_argument, "revision {} is too high to start above", options.above);
  }
  KEELSON_LET(database, store::Database::open({options.files, store::database_path(options.path),
                                               store::DatabaseOptions::Mode::create}));
  return std::make_unique<store::BulkBuilder>(std::move(options), std::move(database));
}

}  // namespace keelson
