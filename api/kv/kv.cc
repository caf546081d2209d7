#include "api/kv/kv.h"

#include "watch/hub.h"

namespace keelson {
namespace {

class EmbeddedKv final : public Kv {
 public:
  EmbeddedKv(Store& store, WatchHub& hub) : store_(store), hub_(hub) {}

  Result<RangeOutcome> range(const Range& range) override { return store_.range(range); }
  Result<std::optional<Entry>> get(std::string_view key) override { return store_.get(key); }
  Result<Outcome> commit(Txn txn) override { return store_.commit(std::move(txn)); }
  void commit(Txn txn, Done<Outcome> done) override {
    store_.commit(std::move(txn), std::move(done));
  }
  Result<> compact(Revision revision) override { return store_.compact(revision); }
  Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) override {
    return store_.grant(id, ttl);
  }
  Result<Revision> revoke(LeaseId id) override { return store_.revoke(id); }
  Result<Lease> renew(LeaseId id) override { return store_.renew(id); }
  Result<Lease> lease(LeaseId id, bool with_keys) override { return store_.lease(id, with_keys); }
  Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) override {
    return hub_.watch(std::move(spec), std::move(wake));
  }
  [[nodiscard]] bool is_embedded() const override { return true; }

 private:
  Store& store_;
  WatchHub& hub_;
};

}  // namespace

Result<std::optional<Entry>> Kv::get(std::string_view key) {
  KEELSON_LET(found, range({.keys = {std::string(key)}}));
  if (found.entries.empty()) return std::nullopt;
  return std::move(found.entries.front());
}

std::unique_ptr<Kv> make_embedded_kv(Store& store, WatchHub& hub) {
  return std::make_unique<EmbeddedKv>(store, hub);
}

}  // namespace keelson
