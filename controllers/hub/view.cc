#include "controllers/hub/view.h"

#include <spdlog/spdlog.h>

#include "controllers/runtime/guarded_call.h"
#include "controllers/runtime/work_queue.h"

namespace keelson::hub {
namespace {

constexpr controllers::Backoff read_backoff{std::chrono::milliseconds(1), std::chrono::seconds(2)};
// A mirror also ends for ordinary reasons, so only a run of failures is logged.
constexpr int read_failures_before_warning = 10;
constexpr std::chrono::milliseconds catch_up_pause{2};

bool describes_fleet(const resource::KindInfo& kind) {
  return kind.type == controllers::type_of<placement::Location>() ||
         kind.type == controllers::type_of<placement::Placement>() ||
         kind.type == controllers::type_of<summary::StatusSummary>();
}

bool concerns_hub(const resource::KindInfo& kind) {
  return describes_fleet(kind) || placement::concerns_fleet(kind);
}

}  // namespace

void View::note_rewind() {
  ++rewinds_;
  wake_();
}

void View::widen() {
  if (!std::exchange(wide_, true)) mirror_.reset();
}

Result<> View::take(const placement::KindPtr& kind, Json object, bool gone) {
  if (!wide_) {
    wide_ = true;
    return fail(Code::conflict, "there is a fleet now");
  }
  KEELSON_TRY(publisher_.observe(kind->type, object, gone));
  return fleet_.apply(kind, std::move(object), gone);
}

Result<> View::read() {
  const auto visit = [this](const placement::KindPtr& kind, Json object, bool gone) {
    return take(kind, std::move(object), gone);
  };
  if (!mirror_) {
    const auto on_ready = [this] {
      has_news_ = true;
      wake_();
    };
    sought_ = {};
    fleet_ = {};
    publisher_.begin_snapshot();
    KEELSON_LET(mirror, placement::Mirror::open(client_, {wide_ ? concerns_hub : describes_fleet},
                                                on_ready, visit));
    publisher_.end_snapshot();
    mirror_ = std::move(mirror);
  }
  // On etcd, each look at a watch is a request.
  if (has_news_.exchange(false) || is_behind()) KEELSON_TRY(mirror_->advance(visit));
  if (!wide_ || !fleet_.id().empty()) return {};
  return fail(Code::failed_precondition, "the namespace `default` is missing; restart the server");
}

bool View::update() {
  const uint64_t rewinds = rewinds_;
  if (std::exchange(rewinds_seen_, rewinds) != rewinds) mirror_.reset();
  if (rewinds % 2 == 1 || placement::Steady::now() < retry_at_) return false;
  if (const Result<> done = controllers::guarded_call([this] { return read(); }); !done) {
    mirror_.reset();
    retry_at_ = placement::Steady::now() + read_backoff.after(++failures_);
    if (failures_ == read_failures_before_warning) {
      spdlog::warn("hub: cannot read the store, so sites keep what they have: {}",
                   done.error().message);
    }
    return false;
  }
  failures_ = 0;
  if (rewinds_ != rewinds) mirror_.reset();
  return mirror_ && fleet_.resolve(mirror_->kinds());
}

placement::Instant View::next_update() const {
  if (mirror_) {
    return is_behind() ? placement::Steady::now() + catch_up_pause : placement::never;
  }
  return rewinds_seen_ % 2 == 1 ? placement::never : retry_at_;
}

bool View::is_behind() const { return mirror_->is_behind() || mirror_->position() < sought_; }

bool View::seek(Revision revision) {
  if (!wide_ || !mirror_) return false;
  sought_ = std::max(sought_, revision);
  return mirror_->position() >= revision;
}

}  // namespace keelson::hub
