#include "api/recovery/shared_recovery.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "api/recovery/routes.h"
#include "api/resource/keys.h"

namespace keelson {
namespace {

constexpr std::string_view own_keys = "/keelson/";
constexpr int64_t keys_in_a_listing = 10'000;
// Well within etcd's limit on the operations of a transaction.
constexpr size_t keys_in_a_read = 32;

// Holds only the keys. It reads the values for each scan, since their order is by revision.
class SharedImage final : public Image {
 public:
  explicit SharedImage(Kv& kv) : kv_(kv) {}

  Result<> list() {
    Range range{.keys = KeyRange::prefix(own_keys), .limit = keys_in_a_listing, .keys_only = true};
    for (bool more = true; more;) {
      KEELSON_LET(page, kv_.range(range));
      if (!range.revision) range.revision = page.revision;
      more = page.more;
      for (Entry& entry : page.entries) {
        range.keys.key = entry.key + '\0';
        if (entry.key.starts_with(resource::keys::cluster)) continue;
        KEELSON_TRY(add_lease(entry.lease));
        order_.emplace_back(entry.mod_revision, std::move(entry.key));
      }
    }
    std::ranges::sort(order_);
    info_.revision = info_.highest = range.revision;
    info_.time = system_clock()->now();
    info_.keys = static_cast<int64_t>(order_.size());
    return {};
  }

  [[nodiscard]] const ImageInfo& info() const override { return info_; }

  [[nodiscard]] Result<> scan(EntryVisitor visit) const override {
    for (size_t first = 0; first < order_.size(); first += keys_in_a_read) {
      Txn reads;
      for (const auto& [revision, key] :
           std::span(order_).subspan(first, std::min(keys_in_a_read, order_.size() - first))) {
        reads.success.emplace_back(Range{.keys = {key, {}}, .revision = info_.revision});
      }
      KEELSON_LET(outcome, kv_.commit(std::move(reads)));
      for (const OpOutcome& read : outcome.ops) {
        for (const Entry& entry : std::get<RangeOutcome>(read).entries) KEELSON_TRY(visit(entry));
      }
    }
    return {};
  }

 private:
  Result<> add_lease(LeaseId id) {
    if (!id || info_.leases.contains(id)) return {};
    const Result<Lease> lease = kv_.lease(id, false);
    if (!lease && lease.error().code != Code::lease_not_found) return fail(lease.error());
    // One that has run out since the listing does so again just after a restore.
    info_.leases[id] = lease ? lease->ttl : std::chrono::seconds(1);
    return {};
  }

  Kv& kv_;
  ImageInfo info_;
  std::vector<std::pair<Revision, std::string>> order_;
};

recovery::Answers shared_answers(Kv& kv, const Path& data_dir) {
  return {.image = [&kv]() -> Result<std::unique_ptr<Image>> {
            auto image = std::make_unique<SharedImage>(kv);
            KEELSON_TRY(image->list());
            return image;
          },
          .history = [](const auto&, const auto&) -> Result<> {
            return fail(
                Code::unsupported,
                "this server's state is in etcd, which does not record when changes were made. "
                "See the recent ones with `etcdctl watch --prefix /keelson/resources/ --rev N`");
          },
          .rewind = [](const auto&, const auto&) -> Result<> {
            return fail(
                Code::unsupported,
                "this server's state is in etcd, which cannot be rewound while it serves. "
                "Restore a backup with `etcdutl snapshot restore --bump-revision 1000000000 "
                "--mark-compacted`, as docs/high-availability.md describes");
          },
          .directory = data_dir,
          .clock = system_clock()};
}

class SharedRecovery final : public Recovery {
 public:
  SharedRecovery(Kv& kv, const Path& data_dir) : routes_(shared_answers(kv, data_dir)) {}

  void handle(net::ExchangePtr exchange) override { routes_.handle(exchange); }
  [[nodiscard]] Result<> health() const override { return {}; }
  [[nodiscard]] std::string metrics() const override { return ""; }

  [[nodiscard]] nlohmann::json status() const override {
    nlohmann::json status = {{"store", nlohmann::json::object()},
                             {"problems", nlohmann::json::array()}};
    routes_.add_last_backup(status);
    return status;
  }

 private:
  recovery::Routes routes_;
};

}  // namespace

std::unique_ptr<Recovery> start_shared_recovery(Kv& kv, const Path& data_dir) {
  return std::make_unique<SharedRecovery>(kv, data_dir);
}

}  // namespace keelson
