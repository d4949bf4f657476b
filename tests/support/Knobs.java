import java.io.FileReader;
import java.util.Properties;

/** A job with settings in an argument, a property, a variable and a file. Usage: Knobs THREADS */
public final class Knobs {
    public static void main(String[] args) throws Exception {
        Properties file = new Properties();
        file.load(new FileReader("knobs.properties"));
        int threads = Integer.parseInt(args[0]);
        int rows = Integer.getInteger("rows");
        System.out.println("threads=" + threads);
        long millis = rows * 3L / threads;
        millis += System.getenv("CODEC").equals("fast") ? 0 : 150;
        millis += Double.parseDouble(file.getProperty("share")) > 0.5 ? 0 : 150;
        Thread.sleep(millis);
        System.out.println("Processed " + rows + " rows");
    }
}
