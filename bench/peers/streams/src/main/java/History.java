import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;

/**
 * One key's event list. It stays in its stored form, so adding an event costs a scan and a copy
 * and no decoding. An entry is the event's ID, type and object ID, each after its length, then
 * its time, what it paid and what it refunded.
 */
final class History {
  /** The few fields that are bound; Jackson skips the rest without building a tree. */
  record Event(String id, String type, long created, Data data) {}

  record Data(Item object) {}

  record Item(String id, String object, long amount, @JsonProperty("amount_paid") long amountPaid) {}

  private static final ObjectReader EVENTS =
      new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).readerFor(Event.class);
  private static final int NUMBERS = 3 * Long.BYTES;

  private History() {}

  /** Returns the list with the event at its end, or as it was if it holds the event's ID. */
  static byte[] add(byte[] list, byte[] body) {
    Event event = parse(body);
    byte[] id = bytes(event.id());
    for (ByteBuffer entries = ByteBuffer.wrap(list); entries.hasRemaining(); ) {
      int start = skipText(entries);
      if (Arrays.equals(list, start, entries.position(), id, 0, id.length)) {
        return list;
      }
      skipText(entries);
      skipText(entries);
      entries.position(entries.position() + NUMBERS);
    }
    Item item = event.data().object();
    byte[][] texts = {id, bytes(event.type()), bytes(item.id())};
    int size = list.length + texts.length + id.length + texts[1].length + texts[2].length + NUMBERS;
    ByteBuffer longer = ByteBuffer.allocate(size).put(list);
    for (byte[] text : texts) {
      longer.put((byte) text.length).put(text);
    }
    return longer
        .putLong(event.created())
        .putLong(item.object().equals("invoice") ? item.amountPaid() : 0)
        .putLong(item.object().equals("refund") ? item.amount() : 0)
        .array();
  }

  /** Returns the list's totals as JSON, counting each invoice and refund once. */
  static byte[] totals(byte[] list) {
    Set<ByteBuffer> counted = new HashSet<>();
    long events = 0;
    long gross = 0;
    long refunded = 0;
    for (ByteBuffer entries = ByteBuffer.wrap(list); entries.hasRemaining(); events++) {
      skipText(entries);
      skipText(entries);
      int start = skipText(entries);
      ByteBuffer object = entries.slice(start, entries.position() - start);
      entries.getLong();
      long paid = entries.getLong();
      long returned = entries.getLong();
      if (paid + returned > 0 && counted.add(object)) {
        gross += paid;
        refunded += returned;
      }
    }
    return bytes("{\"events\":" + events + ",\"gross\":" + gross + ",\"refunded\":" + refunded + "}");
  }

  private static Event parse(byte[] body) {
    try {
      return EVENTS.readValue(body);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Moves past one text and returns where it started. */
  private static int skipText(ByteBuffer entries) {
    int length = Byte.toUnsignedInt(entries.get());
    int start = entries.position();
    entries.position(start + length);
    return start;
  }

  private static byte[] bytes(String text) {
    return text == null ? new byte[0] : text.getBytes(StandardCharsets.UTF_8);
  }
}
