<!-- Builds a document of orders, and reports them by customer. -->
<xsl:stylesheet version="3.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template name="xsl:initial-template">
    <xsl:variable name="orders">
      <xsl:for-each select="1 to 120000">
        <order id="{.}" customer="{. * 7919 mod 5000}">
          <note>note <xsl:value-of select="."/></note>
        </order>
      </xsl:for-each>
    </xsl:variable>
    <report>
      <xsl:for-each-group select="$orders/order" group-by="@customer">
        <xsl:sort select="@customer"/>
        <customer id="{@customer}" total="{sum(current-group()/@id)}">
          <xsl:copy-of select="current-group()/note"/>
        </customer>
      </xsl:for-each-group>
    </report>
  </xsl:template>
</xsl:stylesheet>
