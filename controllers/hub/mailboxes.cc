#include "controllers/hub/mailboxes.h"

#include <mutex>
#include <set>
#include <utility>

#include "api/resource/codec.h"
#include "api/resource/render.h"
#include "api/resource/selector.h"
#include "api/rest/api.h"
#include "api/rest/parameters.h"
#include "controllers/hub/verdicts.h"

namespace keelson::hub {
namespace {

using resource::Reason;
using resource::Reply;
using resource::Shape;

constexpr size_t max_removals = 10'000;
constexpr size_t max_readers = 1024;

Json named_only(const std::string& name, const placement::Labels& labels) {
  return {{"metadata", {{"name", name}, {"labels", labels}}}};
}

void write_event(std::string_view type, std::string_view object, std::string& out) {
  out += fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object);
}

}  // namespace

// Hands one part at a time from the hub's thread to the loop.
class Mailboxes::Reader final : public net::BodySource {
 public:
  Reader(net::ExchangePtr asked, resource::Matcher selection, Shape form,
         std::function<void()> wake)
      : exchange(std::move(asked)),
        matcher(std::move(selection)),
        shape(form),
        wake_(std::move(wake)) {}

  bool has_room() {
    const std::lock_guard lock(mutex_);
    return part_.empty() && !ended_;
  }

  void put(std::string part, bool ends) {
    {
      const std::lock_guard lock(mutex_);
      part_ += part;
      ended_ |= ends;
    }
    exchange->wake();
  }

  net::Pull pull(std::string& out) override {
    const std::lock_guard lock(mutex_);
    if (!part_.empty()) wake_();
    out += std::exchange(part_, {});
    return ended_ ? net::Pull::done : net::Pull::idle;
  }

  const net::ExchangePtr exchange;
  const resource::Matcher matcher;
  const Shape shape;

  // For the hub's thread.
  bool watches = false;
  bool is_listing = true;  // A watch may begin with a list too.
  bool marks_end_of_list = false;
  bool marks_batches = false;
  std::string last_listed;
  std::set<std::string> shown;
  Revision cursor;

 private:
  const std::function<void()> wake_;
  std::mutex mutex_;
  std::string part_;
  bool ended_ = false;
};

Mailboxes::Mailboxes(resource::KindPtr kind, const placement::Sites& sites,
                     std::function<void()> wake)
    : kind_(std::move(kind)), sites_(sites), wake_(std::move(wake)) {
  break_off();
}

void Mailboxes::break_off() {
  for (const auto& reader : std::exchange(readers_, {})) reader->exchange->abort();
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const Revision clock{std::chrono::duration_cast<std::chrono::microseconds>(now).count()};
  horizon_ = latest_ = std::max(latest_, clock);
}

void Mailboxes::touch(const placement::Touches& touches) {
  for (const auto& [name, touch] : touches) {
    const Revision now{++latest_.value};
    const auto [entry, is_new] = versions_.try_emplace(name, Versions{now, now, {}, {}});
    Versions& versions = entry->second;
    log_.erase(std::exchange(versions.changed, now));
    log_[now] = name;
    const placement::Site* site = sites_.find(name);
    if (site == nullptr) {
      versions_.erase(entry);
      removals_.push_back(now);
    } else if (touch.whole && versions.labels != site->location.labels) {
      versions.labels = site->location.labels;
      versions.relabelled = now;
    }
  }
  for (; removals_.size() > max_removals; removals_.pop_front()) {
    log_.erase(removals_.front());
    horizon_ = std::max(horizon_, removals_.front());
  }
}

std::string Mailboxes::stored_form(const std::string& name, Shape shape) const {
  const bool whole = shape == Shape::object || shape == Shape::row_with_object;
  const placement::Site* site = sites_.find(name);
  Json mailbox = site != nullptr ? mailbox_of(*site, whole ? Extent::everything : Extent::counts)
                                 : named_only(name, {});
  return resource::encode_stored(*kind_, mailbox);
}

void Mailboxes::answer(const net::ExchangePtr& exchange) {
  if (const Reply<> begun = begin(exchange); !begun) {
    exchange->respond(rest::status_response(begun.error()));
  }
}

Reply<> Mailboxes::begin(const net::ExchangePtr& exchange) {
  const net::Request& request = exchange->request();
  const rest::Query query(request);
  const Shape shape = rest::accepted_shape(request, query);
  const resource::Renderer renderer{*kind_, shape, std::chrono::system_clock::now()};
  net::Response head = net::make_response(200, "application/json", {});
  if (request.path().size() > mailboxes_path.size() + 1) {
    const std::string name = net::percent_decode(request.path().substr(mailboxes_path.size() + 1));
    const auto found = versions_.find(name);
    if (found == versions_.end()) return resource::not_found({kind_->info.type, {}, name});
    KEELSON_TRY(renderer.single(stored_form(name, shape), found->second.changed, head.body));
    exchange->respond(std::move(head));
    return {};
  }

  if (readers_.size() >= max_readers) {
    return resource::refuse(Reason::too_many_requests, "too many readers of mailboxes; try again");
  }
  KEELSON_LET(matcher,
              resource::Matcher::parse({.labels = std::string(query.text("labelSelector")),
                                        .fields = std::string(query.text("fieldSelector"))}));
  KEELSON_LET(version, query.resource_version());
  KEELSON_LET(seconds, query.count("timeoutSeconds"));
  const auto reader = std::make_shared<Reader>(exchange, std::move(matcher), shape, wake_);
  reader->watches = query.flag("watch");
  reader->marks_end_of_list = query.flag("sendInitialEvents");
  reader->marks_batches = query.flag("keelsonBatches");
  reader->is_listing = !reader->watches || !version || reader->marks_end_of_list;
  reader->cursor = reader->is_listing ? latest_ : version;
  if (!reader->is_listing) recall_shown(*reader);
  if (!reader->watches) renderer.list_start(head.body);
  exchange->respond(std::move(head), reader);
  if (reader->watches && seconds > 0) {
    constexpr std::chrono::seconds longest = std::chrono::years(1);
    exchange->after(std::min(std::chrono::seconds(seconds), longest),
                    [weak = std::weak_ptr(reader)] {
                      if (const auto late = weak.lock()) late->put({}, true);
                    });
  }
  readers_.push_back(reader);
  return {};
}

// Earlier labels are not kept, so whatever may have been in the selection is taken to have been.
void Mailboxes::recall_shown(Reader& reader) const {
  for (const auto& [version, name] : log_) {
    const auto found = versions_.find(name);
    const bool is_removal = found == versions_.end() || found->second.changed != version;
    if (is_removal ? version > reader.cursor
                   : found->second.created <= reader.cursor &&
                         (found->second.relabelled > reader.cursor ||
                          reader.matcher.matches(named_only(name, found->second.labels)))) {
      reader.shown.insert(name);
    }
  }
}

// Both return whether the reply is complete.
Reply<bool> Mailboxes::write_list(Reader& reader, std::string& out) const {
  const resource::Renderer renderer{*kind_, reader.shape, std::chrono::system_clock::now()};
  for (auto at = versions_.upper_bound(reader.last_listed); at != versions_.end(); ++at) {
    if (out.size() >= net::pull_bytes) return false;
    const auto& [name, versions] = *at;
    reader.last_listed = name;
    if (!reader.matcher.matches(named_only(name, versions.labels))) continue;
    reader.shown.insert(name);
    const std::string stored = stored_form(name, reader.shape);
    if (reader.watches) {
      std::string object;
      KEELSON_TRY(renderer.single(stored, versions.changed, object));
      write_event("ADDED", object, out);
    } else {
      if (reader.shown.size() > 1) out += ',';
      KEELSON_TRY(renderer.item(stored, versions.changed, out));
    }
  }
  reader.is_listing = false;
  if (!reader.watches) {
    resource::Renderer::list_end({reader.cursor}, out);
    return true;
  }
  if (reader.marks_end_of_list || reader.marks_batches) {
    std::string bookmark;
    renderer.bookmark(reader.cursor, true, bookmark);
    write_event("BOOKMARK", bookmark, out);
  }
  return write_events(reader, out);
}

Reply<bool> Mailboxes::write_events(Reader& reader, std::string& out) const {
  if (reader.cursor < horizon_ || reader.cursor > latest_) {
    write_event("ERROR", resource::to_text(resource::expired(reader.cursor).value().to_json()),
                out);
    return true;
  }
  const resource::Renderer renderer{*kind_, reader.shape, std::chrono::system_clock::now()};
  for (auto at = log_.upper_bound(reader.cursor); at != log_.end(); ++at) {
    if (out.size() >= net::pull_bytes) break;
    const auto& [version, name] = *at;
    reader.cursor = version;
    const auto found = versions_.find(name);
    const bool shows = found != versions_.end() && found->second.changed == version &&
                       reader.matcher.matches(named_only(name, found->second.labels));
    const bool was_shown = shows ? !reader.shown.insert(name).second : reader.shown.erase(name) > 0;
    if (!shows && !was_shown) continue;
    std::string object;
    KEELSON_TRY(renderer.single(stored_form(name, reader.shape), version, object));
    write_event(!shows ? "DELETED" : was_shown ? "MODIFIED" : "ADDED", object, out);
  }
  return false;
}

void Mailboxes::work() {
  std::erase_if(readers_, [&](const std::shared_ptr<Reader>& reader) {
    if (reader->exchange->closed()) return true;
    if (!reader->has_room()) return false;
    std::string out;
    const auto ends = reader->is_listing ? write_list(*reader, out) : write_events(*reader, out);
    if (!ends) {
      reader->exchange->abort();
      return true;
    }
    if (reader->watches && reader->marks_batches && !out.empty()) out += '\n';
    if (*ends || !out.empty()) reader->put(std::move(out), *ends);
    return *ends;
  });
}

}  // namespace keelson::hub
