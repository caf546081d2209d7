#include "controllers/runtime/feed.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace keelson::controllers {

Result<Revision> list_each(resource::Client& client, const KindPtr& kind,
                           const resource::Selection& selection, Detail detail,
                           absl::FunctionRef<void(Object)> visit) {
  constexpr size_t page_size = 1000;
  resource::ListOptions options{.limit = page_size, .metadata_only = detail == Detail::metadata};
  for (;;) {
    auto page = client.list(kind->type, selection, options);
    if (!page) return fail(page.error());
    for (Json& item : page->items) {
      KEELSON_LET(object, Object::from_json(kind, std::move(item)));
      if (options.metadata_only) object.content = nullptr;
      visit(std::move(object));
    }
    if (page->continue_token.empty()) return page->version;
    options.continue_token = std::move(page->continue_token);
  }
}

Feed::Feed(std::unique_ptr<Cache> cache, resource::Client& client, CacheListener& listener,
           std::function<void()> on_ready)
    : cache_(std::move(cache)),
      client_(client),
      listener_(listener),
      on_ready_(std::move(on_ready)) {}

Result<bool> Feed::poll() {
  const std::lock_guard lock(mutex_);
  if (retired_) return false;
  if (needs_list_) KEELSON_TRY(list());
  const auto broken = [&](const resource::Status& status) -> Result<bool> {
    watch_.reset();
    needs_list_ =
        status.reason == resource::Reason::expired || status.reason == resource::Reason::not_found;
    return fail(status);
  };
  if (!watch_) {
    auto opened = client_.watch(cache_->kind()->type, cache_->selection(),
                                {.after = position_,
                                 .on_ready = on_ready_,
                                 .metadata_only = !cache_->needs_content(),
                                 .needs_managed_fields = false});
    if (!opened) return broken(opened.error());
    watch_ = std::move(*opened);
  }
  auto events = watch_->next(std::chrono::milliseconds(0));
  if (!events) return broken(events.error());
  const bool more = !events->empty();
  apply(std::move(*events));
  return more;
}

Result<> Feed::list() {
  cache_->expect_list();
  std::vector<Object> objects;
  const auto collect = [&](Object object) {
    if (cache_->is_wanted(object)) objects.push_back(std::move(object));
  };
  const Detail detail = cache_->needs_content() ? Detail::whole : Detail::metadata;
  KEELSON_LET(revision, list_each(client_, cache_->kind(), cache_->selection(), detail, collect));
  const bool first = !cache_->is_filled();
  listener_.changed(*cache_, cache_->replace(std::move(objects), revision));
  listener_.listed(*cache_, first);
  last_change_ = position_ = revision;
  needs_list_ = false;
  return {};
}

void Feed::apply(std::vector<resource::Event> events) {
  Revision through = std::max(position_.load(), watch_->progress());
  std::vector<Update> updates;
  updates.reserve(events.size());
  for (resource::Event& event : events) {
    through = std::max(through, event.version);
    if (event.type == resource::EventType::bookmark) continue;
    last_change_ = event.version;
    const Key key{std::string(resource::namespace_of(event.object)),
                  std::string(resource::name_of(event.object))};
    if (!cache_->is_news(key, event.version)) continue;
    auto object = Object::from_json(cache_->kind(), std::move(event.object));
    if (!object) {
      spdlog::error("controllers: skipping a change: {}", object.error().message);
      continue;
    }
    const bool gone = event.type == resource::EventType::deleted;
    updates.push_back({std::move(*object), gone, event.version});
  }
  const std::vector<Applied> applied = cache_->apply_watched(std::move(updates), through);
  if (!applied.empty()) listener_.changed(*cache_, applied);
  position_ = through;
}

void Feed::retire() {
  const std::lock_guard lock(mutex_);
  retired_ = true;
  needs_list_ = true;
  watch_.reset();
  cache_->expect_list();
  listener_.changed(*cache_, cache_->replace({}, {}));
  // The last deletions may not have been seen.
  listener_.listed(*cache_, false);
}

void Feed::revive() {
  const std::lock_guard lock(mutex_);
  retired_ = false;
}

}  // namespace keelson::controllers
