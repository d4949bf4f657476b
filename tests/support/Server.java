import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.UUID;

/**
 * A small HTTP server. Arguments: its port, and another address than loopback.
 *
 * <p>Flags that do nothing else stand for harmful candidates. With -XX:MaxTenuringThreshold=1 it
 * never gets ready, with 2 it leaks, and with 3 its requests fail. With 4 its catalogue shrinks, and
 * with 5, 6 and 7 a quarter of the requests for it get the status 204, 304 and 503. With 8 it freezes
 * at once, with 9 after 20 requests, and with 10 it runs out of direct memory; its probe still passes.
 * With 11 it loses a thread as it starts. -Dstart.millis delays its start.
 */
public class Server {
  static final List<byte[]> leaked = new ArrayList<>();
  static volatile byte[] garbage;
  static long served;
  static long failed;
  static int failingProbes;

  public static void main(String[] args) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    List<String> flags = ManagementFactory.getRuntimeMXBean().getInputArguments();
    boolean leaks = has(flags, 2);
    boolean fails = has(flags, 3);
    if (has(flags, 1)) {
      Thread.sleep(Long.MAX_VALUE);
    }
    Thread.sleep(Long.getLong("start.millis", 0));
    InetAddress host = InetAddress.getByName(args.length > 1 ? args[1] : null);
    HttpServer server =
        HttpServer.create(new InetSocketAddress(host, Integer.parseInt(args[0])), 0);
    server.createContext("/health", call -> answer(call, failingProbes-- > 0 ? 503 : 200, "ok"));
    server.createContext("/flags", call -> answer(call, 200, String.join(" ", flags)));
    server.createContext("/fail-probes", call -> {
      failingProbes = Integer.parseInt(call.getRequestURI().getQuery());
      answer(call, 200, "");
    });
    server.createContext("/throw", call -> {
      loseThread();
      answer(call, 200, "");
    });
    server.createContext("/exit", call -> Runtime.getRuntime().halt(7));
    server.createContext("/exhaust-direct-memory", call -> {
      new Thread(() -> ByteBuffer.allocateDirect(Integer.MAX_VALUE)).start();
      answer(call, 200, "");
    });
    server.createContext("/metrics", call -> answer(call, 200,
        "# TYPE requests_total counter\n"
            + "requests_total{code=\"200\"} " + served + "\n"
            + "requests_total{code=\"500\"} " + failed + "\n"));
    server.createContext("/churn", call -> {
      for (int i = 0; i < 50; i++) {
        garbage = new byte[200_000];
      }
      answer(call, 200, "done");
    });
    server.createContext("/work", call -> {
      if (has(flags, 8) || has(flags, 9) && served >= 20) {
        return;
      }
      if (has(flags, 10)) {
        new Thread(() -> ByteBuffer.allocateDirect(1 << 30)).start();
      }
      garbage = new byte[200_000];
      for (int i = 0; leaks && i < 10; i++) {
        leaked.add(new byte[200_000]);
      }
      served += fails ? 0 : 1;
      failed += fails ? 1 : 0;
      answer(call, fails ? 500 : 200, "done");
    });
    Random random = new Random(1);
    server.createContext("/catalogue", call -> {
      int rows = has(flags, 4) ? 5 : 400 + random.nextInt(200);
      String text = String.join("\n", Collections.nCopies(rows, UUID.randomUUID().toString()));
      int status = has(flags, 5) ? 204 : has(flags, 6) ? 304 : has(flags, 7) ? 503 : 200;
      answer(call, random.nextInt(4) == 0 ? status : 200, text);
    });
    if (has(flags, 11)) {
      loseThread();
    }
    server.start();
    System.out.println("Listening on " + args[0]);
  }

  static void loseThread() {
    new Thread(() -> {
      throw new IllegalStateException("password=swordfish");
    }, "worker-1").start();
  }

  static boolean has(List<String> flags, int harm) {
    return flags.contains("-XX:MaxTenuringThreshold=" + harm);
  }

  static void answer(HttpExchange call, int status, String text) throws IOException {
    byte[] body = (text + "\n").getBytes();
    boolean hasBody = status != 204 && status != 304;
    call.sendResponseHeaders(status, hasBody ? body.length : -1);
    if (hasBody) {
      call.getResponseBody().write(body);
    }
    call.close();
  }
}
