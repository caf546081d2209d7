#include "controllers/hub/follower.h"

#include <utility>

namespace keelson::hub {
namespace {

using placement::BundlePtr;
using placement::ItemPtr;

// A connection keeps buffers as large as its largest write, and there is one for each site.
constexpr size_t mailbox_part_bytes = size_t{4} << 10;

// Only the keys and digests are known.
BundlePtr bundle_held(const placement::Subscription& subscription) {
  placement::Bundle bundle;
  bundle.items.reserve(subscription.held.size());
  for (const auto& [key, digest] : subscription.held) {
    bundle.items.push_back(std::make_shared<placement::Item>(placement::Item{{key, digest, {}}}));
  }
  return std::make_shared<const placement::Bundle>(std::move(bundle));
}

}  // namespace

Follower::Follower(net::ExchangePtr exchange, std::string hub_id,
                   const placement::Subscription& subscription)
    : exchange_(std::move(exchange)),
      hub_id_(std::move(hub_id)),
      sent_(bundle_held(subscription)) {}

void Follower::offer(const BundlePtr& bundle, std::chrono::seconds silence) {
  std::unique_lock lock(mutex_);
  const bool begins = silence_ == silence_.zero();
  const bool is_news = !bundle->is_too_large && (!wanted_ || wanted_->sum != bundle->sum);
  if (!is_news && silence == silence_) return;
  if (is_news) wanted_ = bundle;
  beat_due_ |= std::exchange(silence_, silence) != silence;
  lock.unlock();
  if (!begins) return exchange_->wake();
  exchange_->respond(net::make_response(200, "application/vnd.keelson.mailbox", {}),
                     shared_from_this());
}

void Follower::beat_later(std::chrono::seconds silence) {
  const auto delay = std::chrono::milliseconds(silence) / placement::beats_per_silence;
  exchange_->after(delay, [weak = weak_from_this(), number = ++beats_] {
    const auto self = weak.lock();
    if (!self || self->beats_ != number) return;
    {
      const std::lock_guard lock(self->mutex_);
      self->beat_due_ = true;
    }
    self->exchange_->wake();
  });
}

bool Follower::write_part(const Line& line, std::string& out) {
  if (line.drops) {
    out += placement::drop_line(line.item->key);
    return true;
  }
  const std::string_view text = line.item->line;
  const std::string_view part = text.substr(line_bytes_sent_, mailbox_part_bytes - out.size());
  out += part;
  line_bytes_sent_ += part.size();
  if (line_bytes_sent_ < text.size()) return false;
  line_bytes_sent_ = 0;
  out += '\n';
  return true;
}

net::Pull Follower::pull(std::string& out) {
  std::unique_lock lock(mutex_);
  const BundlePtr wanted = wanted_;
  const std::chrono::seconds silence = silence_;
  const bool beats = line_bytes_sent_ == 0 && std::exchange(beat_due_, false);
  const bool owes_beat = beat_due_;
  lock.unlock();

  if (beats) {
    out += placement::hub_line(hub_id_, silence);
    beat_later(silence);
  }
  if (!owes_end_ && wanted && wanted != sent_) {
    each_difference(sent_->items, wanted->items, [&](const ItemPtr& old, const ItemPtr& now) {
      lines_.push_back({now ? now : old, !now});
    });
    sent_ = wanted;
    owes_end_ = true;
  }
  while (!lines_.empty()) {
    if (out.size() >= mailbox_part_bytes) {
      exchange_->post([&exchange = *exchange_] { exchange.wake(); });
      return net::Pull::idle;
    }
    if (write_part(lines_.front(), out)) lines_.pop_front();
  }
  if (std::exchange(owes_end_, false)) out += placement::end_line(sent_->items.size(), sent_->sum);
  return owes_beat || (wanted && wanted != sent_) ? net::Pull::more : net::Pull::idle;
}

}  // namespace keelson::hub
