import java.io.*;
import java.lang.management.*;
import java.net.*;
import java.nio.file.*;
import java.time.*;
import java.util.*;
import java.util.stream.*;

/** Jobs that are easy to tune wrongly, or to refuse wrongly. Usage: Awkward JOB [N] */
public final class Awkward {
    private static final int ROWS = 100_000;
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        int n = args.length > 1 ? Integer.parseInt(args[1]) : 1;
        // Some jobs go by the heap that is committed, which a smaller initial heap lowers.
        boolean isRoomy = Runtime.getRuntime().totalMemory() > 128 << 20;
        switch (args[0]) {
            case "committed" -> System.out.println("took " + rows(isRoomy) + " rows at " + Instant.now());
            case "silent" -> rows(isRoomy);
            case "weak" -> weakCache();
            case "chatter" -> {
                banner();
                timesAndIds();
                threads();
                heartbeat();
            }
            case "array" -> {
                churn(100);
                sink = new byte[n * 20 << 20];
                System.out.println("filled " + n);
            }
            case "status" -> {
                churn(100);
                System.exit(isRoomy ? 3 : 0);
            }
            case "file" -> {
                churn(100);
                Files.writeString(Path.of("report.txt"), isRoomy ? "complete" : "partial");
            }
            case "lock" -> {
                Files.createFile(Path.of("job.lock")).toFile().deleteOnExit();
                churn(100);
                Thread.sleep(isRoomy ? 0 : 600_000);
            }
            case "long" -> longOutput(isRoomy);
            case "daemon" -> daemon();
            case "client" -> client(n);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    private static void churn(int megabytes) {
        for (int i = 0; i < megabytes * 1024; i++) {
            sink = new byte[1000];
        }
    }

    private static int rows(boolean isRoomy) {
        int rows = isRoomy ? ROWS : ROWS / 10;
        churn(rows / 500);
        return rows;
    }

    /** Its results survive only while nothing is collected. */
    private static void weakCache() {
        Map<Object, Integer> results = new WeakHashMap<>();
        for (int i = 0; i < 100; i++) {
            results.put(new Object(), i);
        }
        churn(12);
        System.out.println("results " + results.keySet().stream().count());
    }

    private static void timesAndIds() throws IOException {
        long started = System.nanoTime();
        Path scratch = Files.createTempFile("rows", ".tmp");
        String token = Base64.getUrlEncoder().encodeToString(new Random().ints(6, 0, 128)
                .mapToObj(Character::toString).collect(Collectors.joining()).getBytes());
        System.out.println(new Date() + " job " + UUID.randomUUID() + " starts");
        System.out.printf("%tR pid %d, %s, %s%n", new Date(), ProcessHandle.current().pid(), new Object(), scratch);
        System.out.println("session " + token + " has 7 parts");
        churn(150);
        Files.delete(scratch);
        Duration took = Duration.ofNanos(System.nanoTime() - started);
        System.err.printf("%s INFO done in %.1f s (%s), epoch %d%n", LocalDate.now(),
                took.toMillis() / 1000.0, took, Instant.now().getEpochSecond());
        System.out.printf("elapsed=%d, %d rows/s%n", took.toMillis() / 100, ROWS / (1 + took.toSeconds()));
    }

    private static void threads() {
        IntStream.range(0, 12).parallel().forEach(part -> {
            churn(12);
            System.out.println("[" + Thread.currentThread().getName() + "] part " + part + " is done");
        });
    }

    private static void heartbeat() throws InterruptedException {
        Timer timer = new Timer(true);
        timer.scheduleAtFixedRate(new TimerTask() {
            public void run() {
                System.out.println("still working");
            }
        }, 0, 100);
        churn(300);
        Thread.sleep(120);
        timer.cancel();
        System.out.println("done");
    }

    private static void banner() {
        System.out.println("JVM arguments: " + ManagementFactory.getRuntimeMXBean().getInputArguments());
        churn(150);
        for (GarbageCollectorMXBean each : ManagementFactory.getGarbageCollectorMXBeans()) {
            System.out.println(each.getName() + ": " + each.getCollectionCount() + " collections");
        }
        Runtime runtime = Runtime.getRuntime();
        System.out.printf("Final Memory: %dM/%dM%n", runtime.freeMemory() >> 20, runtime.totalMemory() >> 20);
        System.out.println("maxMemory=" + runtime.maxMemory());
    }

    /** Only one line in the middle of it is wrong. */
    private static void longOutput(boolean isRoomy) {
        churn(100);
        PrintWriter out = new PrintWriter(new BufferedOutputStream(System.out));
        for (int row = 0; row < ROWS; row++) {
            out.println("row " + row + " total " + (row == ROWS / 2 && !isRoomy ? 0 : row * 7));
        }
        out.flush();
    }

    /** Prints its port, and works for a second for each client. */
    private static void daemon() throws IOException {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            System.out.println(server.getLocalPort());
            while (true) {
                try (Socket client = server.accept()) {
                    ThreadMXBean threads = ManagementFactory.getThreadMXBean();
                    long end = threads.getCurrentThreadCpuTime() + 1_000_000_000L;
                    while (threads.getCurrentThreadCpuTime() < end) {
                        churn(1);
                    }
                    client.getOutputStream().write(1);
                }
            }
        }
    }

    private static void client(int port) throws IOException {
        try (Socket daemon = new Socket(InetAddress.getLoopbackAddress(), port)) {
            System.out.println("built " + daemon.getInputStream().read());
        }
    }
}
