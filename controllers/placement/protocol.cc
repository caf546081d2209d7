#include "controllers/placement/protocol.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>

#include "api/resource/codec.h"
#include "store/checksum.h"

namespace keelson::placement {
namespace {

// Above the largest stored object, with room for the defaults that serving it can add.
constexpr size_t max_line_bytes = size_t{16} << 20;

// Removes the text up to the next `separator`, and returns it.
std::string_view take_word(std::string_view& text, char separator = ' ') {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

Digest digest_of(std::string_view line) { return static_cast<Digest>(checksum(line) >> 1); }

tl::unexpected<Error> garbled(std::string_view why) {
  return fail(Code::corrupt, "the mailbox is garbled: {}", why);
}

}  // namespace

ObjectKey ObjectKey::of(const resource::Type& type, const Json& object) {
  return {type.qualified_name(), std::string(resource::namespace_of(object)),
          std::string(resource::name_of(object))};
}

ObjectKey ObjectKey::parse(std::string_view text) {
  ObjectKey key;
  key.resource = take_word(text, '/');
  key.ns = take_word(text, '/');
  key.name = text;
  return key;
}

bool ObjectKey::is(const resource::Type& type) const { return resource == type.qualified_name(); }

std::string ObjectKey::text() const { return fmt::format("{}/{}/{}", resource, ns, name); }

std::string ObjectKey::title() const {
  return fmt::format("{} {}{}{}", resource.substr(0, resource.find('.')), ns, ns.empty() ? "" : "/",
                     name);
}

Envelope Envelope::around(Json stored) {
  Envelope envelope{.uid = std::string(resource::uid_of(stored))};
  Json old = std::exchange(stored["metadata"], Json::object());
  envelope.generation = old.value("generation", int64_t{0});
  if (old.contains("labels")) old["labels"].erase(std::string(resource::inert_label));
  if (old.contains("annotations")) {
    // These say how the object came to be where it is. A site's `apply --prune` would go by them.
    for (const char* local : {"kubectl.kubernetes.io/last-applied-configuration",
                              "keelson.dev/last-applied", delivered_annotation}) {
      old["annotations"].erase(local);
    }
  }
  for (const char* kept : {"name", "namespace", "labels", "annotations"}) {
    if (!resource::member(old, kept).empty()) stored["metadata"][kept] = std::move(old[kept]);
  }
  stored.erase("status");
  envelope.object = std::move(stored);
  return envelope;
}

void Envelope::fields(Fields& field) {
  field("uid", uid);
  field("generation", generation);
  field("object", object);
}

Parcel Parcel::pack(std::string key, const Envelope& envelope) {
  std::string line =
      fmt::format("put {} {}", key, resource::to_text(controllers::encode_fields(envelope)));
  const Digest digest = digest_of(line);
  return {std::move(key), digest, std::move(line)};
}

Result<Envelope> Parcel::open() const {
  std::string_view text = line;
  take_word(text);
  take_word(text);
  KEELSON_LET(envelope, controllers::decode_fields<Envelope>(Json::parse(text, nullptr, false)));
  if (resource::name_of(envelope.object).empty()) return garbled("an object has no name");
  return std::move(envelope);
}

std::string hub_line(std::string_view id, std::chrono::seconds silence) {
  return fmt::format("hub {} {}\n", id, silence.count());
}

std::string drop_line(std::string_view key) { return fmt::format("drop {}\n", key); }

std::string end_line(size_t count, Digest sum) { return fmt::format("end {} {}\n", count, sum); }

std::string Contents::text() const {
  std::string text = hub_line(hub, default_silence);
  for (const auto& [key, parcel] : parcels) text.append(parcel->line).push_back('\n');
  return text += end_line(parcels.size(), sum);
}

Result<Contents> Contents::parse(std::string_view text) {
  KEELSON_LET(whole, Receiver({}).take(text));
  if (!whole) return garbled("it is cut short");
  return std::move(*whole);
}

Receiver::Receiver(Contents held) : next_(std::move(held)) {
  next_.hub.clear();
  for (const auto& [key, parcel] : next_.parcels) bytes_ += parcel->line.size();
}

Result<std::optional<Contents>> Receiver::take(std::string_view bytes) {
  std::optional<Contents> whole;
  while (!bytes.empty()) {
    const bool ends = bytes.find('\n') != std::string_view::npos;
    partial_ += take_word(bytes, '\n');
    if (partial_.size() > max_line_bytes) return garbled("a line is too long");
    if (!ends) break;
    KEELSON_LET(completes, take_line(std::exchange(partial_, {})));
    if (completes) whole = next_;
  }
  return whole;
}

Result<bool> Receiver::take_line(std::string_view line) {
  std::string_view rest = line;
  const std::string_view verb = take_word(rest);
  const std::string subject(take_word(rest));
  if (verb == "hub") {
    int seconds = 0;
    if (subject.empty() || !absl::SimpleAtoi(std::string(rest), &seconds)) return garbled("no id");
    if (!next_.hub.empty() && next_.hub != subject) return garbled("the hub's id has changed");
    next_.hub = subject;
    silence_ = std::chrono::seconds(std::clamp<int64_t>(seconds, 1, max_silence.count()));
    return false;
  }
  if (next_.hub.empty()) return garbled("it does not say which hub it is from");
  changing_ = verb != "end";
  if (verb == "end") {
    if (fmt::format("{}\n", line) == end_line(next_.parcels.size(), next_.sum)) return true;
    return garbled("its objects do not add up");
  }
  if (verb != "put" && verb != "drop") return garbled("a line is of an unknown kind");
  drop(subject);
  if (verb == "drop") return false;
  auto parcel = std::make_shared<const Parcel>(Parcel{subject, digest_of(line), std::string(line)});
  next_.sum ^= parcel->digest;
  bytes_ += line.size();
  next_.parcels.emplace(subject, std::move(parcel));
  // On the way from one mailbox to another, it may hold both.
  if (bytes_ > 2 * max_mailbox_bytes || next_.parcels.size() > 2 * max_mailbox_objects) {
    return garbled("it is too large");
  }
  return false;
}

void Receiver::drop(const std::string& key) {
  const auto found = next_.parcels.find(key);
  if (found == next_.parcels.end()) return;
  next_.sum ^= found->second->digest;
  bytes_ -= found->second->line.size();
  next_.parcels.erase(found);
}

void Subscription::fields(Fields& field) {
  field("hub", hub);
  field("held", held);
}

const std::vector<std::string>& state_names() {
  static const std::vector<std::string> names{"Pending", "Applied",  "Clash",
                                              "Failed",  "Removing", "Kept"};
  return names;
}

void Report::fields(Fields& field) {
  field("digest", digest);
  field("generation", generation);
  field("state", state, state_names());
  field("ready", ready);
  field("message", message);
  field("status", status);
}

void Reports::fields(Fields& field) {
  field("hub", hub);
  field("session", session);
  field("first", first);
  field("complete", complete);
  field("changed", changed);
  field("gone", gone);
}

void Receipt::fields(Fields& field) {
  field("silenceSeconds", silence);
  field("sum", sum);
}

template <typename Message>
Result<Message> parse_message(std::string_view text) {
  const Json json = Json::parse(text, nullptr, false);
  if (!json.is_object()) return fail(Code::invalid_argument, "the body is not a JSON object");
  return controllers::decode_fields<Message>(json);
}

template Result<Subscription> parse_message(std::string_view);
template Result<Reports> parse_message(std::string_view);
template Result<Receipt> parse_message(std::string_view);

}  // namespace keelson::placement
