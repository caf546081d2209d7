#include "store/backup/image.h"

#include <absl/time/time.h>

namespace keelson {
namespace {

class ViewImage final : public Image {
 public:
  ViewImage(const View& view, std::unique_ptr<View> owner, ImageInfo info)
      : owner_(std::move(owner)), view_(view), info_(std::move(info)) {}

  [[nodiscard]] const ImageInfo& info() const override { return info_; }
  [[nodiscard]] Result<> scan(EntryVisitor visit) const override {
    return view_.scan([&](Event&& event) { return visit(event.entry); });
  }

 private:
  std::unique_ptr<View> owner_;
  const View& view_;
  ImageInfo info_;
};

Result<ImageInfo> describe(const View& view, uint64_t store_id) {
  KEELSON_LET(all, view.range({.keys = KeyRange::all(), .count_only = true}));
  ImageInfo info{.store_id = store_id,
                 .revision = view.revision(),
                 .highest = view.revision(),
                 .keys = all.count,
                 .settings = portable(view.settings())};
  for (const Lease& lease : view.leases()) info.leases[lease.id] = lease.ttl;
  return info;
}

}  // namespace

Result<std::unique_ptr<Image>> image_of(const Store& store) {
  KEELSON_LET(view, store.view());
  const Time now = store.options().clock->now();
  KEELSON_LET(info, describe(*view, store.status().store_id));
  info.time = now;
  const View& pinned = *view;
  return std::make_unique<ViewImage>(pinned, std::move(view), std::move(info));
}

Result<std::unique_ptr<Image>> image_of(const StoppedStore& store) {
  KEELSON_LET(info, describe(store.view(), store.store_id()));
  info.highest = std::max(info.highest, store.acknowledged());
  info.losses = store.losses();
  return std::make_unique<ViewImage>(store.view(), nullptr, std::move(info));
}

Settings portable(Settings settings) {
  std::erase_if(settings,
                [](const auto& named) { return named.first.starts_with(local_settings_prefix); });
  return settings;
}

std::string format_time(Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ",
                          absl::FromUnixMicros(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

}  // namespace keelson
